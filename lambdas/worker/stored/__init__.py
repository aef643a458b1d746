"""The store's side of a turn: all that the worker does in DynamoDB, S3 and Parameter Store."""
