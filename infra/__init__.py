"""The CDK app: a retained data stack, a replaceable service stack, and their constructs."""
