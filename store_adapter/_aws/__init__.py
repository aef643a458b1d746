"""Requests to DynamoDB and S3, and the forms that values take in them."""
