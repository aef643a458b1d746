"""Finding a deployed stage by its name."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from baton_client.errors import BatonError

if TYPE_CHECKING:
    import boto3


@dataclass(frozen=True)
class Stage:
    name: str
    aws: "boto3.Session"
    outputs: dict[str, str]
    """Those of its service stack."""

    @classmethod
    def read(cls, name: str, aws: "boto3.Session | None" = None) -> Self:
        import boto3  # late: it takes longer to import than all the rest
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        stack_name = f"Baton-{name}-Service"
        try:
            aws = aws or boto3.Session()
            [stack] = aws.client("cloudformation").describe_stacks(StackName=stack_name)["Stacks"]
        except NoCredentialsError:
            message = "No AWS credentials were found. Run `aws configure`, or set AWS_PROFILE."
            raise BatonError(message) from None
        except (BotoCoreError, ClientError) as error:
            raise BatonError(f"Cannot read the stack {stack_name}: {error}") from error
        outputs = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        if "ApiUrl" not in outputs:
            status = stack["StackStatus"]
            raise BatonError(f"The stack {stack_name} has no URL yet: it is {status}.")
        return cls(name, aws, outputs)
