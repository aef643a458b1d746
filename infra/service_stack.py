"""Everything that can be destroyed and deployed again without losing a conversation."""

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from infra.api import Api
from infra.dispatcher import Dispatcher
from infra.functions import baton_function
from infra.janitor import JANITOR_TIMEOUT, employ_janitor
from infra.monitoring import Monitoring
from infra.queues import Queues
from infra.settings import Settings
from infra.storage import Storage
from infra.worker import Worker
from lambdas.runtime.settings import stack_name


class ServiceStack(Stack):
    def __init__(self, scope: Construct, *, settings: Settings, storage: Storage) -> None:
        description = "Baton's API, queues and functions."
        super().__init__(scope, stack_name(settings.stage, "Service"), description=description)
        queues = Queues(self, "Queues", consumer_timeout=settings.limits.dispatcher_timeout_seconds)
        api = Api(self, "Api", settings=settings, storage=storage, queues=queues)
        # Grant the agent's own tools what they need on `self.worker`. Its shell gets the same.
        self.worker = Worker(self, "Worker", settings=settings, storage=storage).function
        dispatcher = Dispatcher(
            self,
            "Dispatcher",
            settings=settings,
            storage=storage,
            queues=queues,
            worker=self.worker,
        )
        janitor_home = Construct(self, "Janitor")
        janitor = baton_function(
            janitor_home,
            "janitor",
            settings,
            environment=storage.environment,
            memory_size=512,
            timeout=JANITOR_TIMEOUT,
        )
        employ_janitor(janitor_home, janitor, storage)
        monitoring = Monitoring(
            self,
            "Monitoring",
            settings=settings,
            rest_api=api.rest_api,
            queues=queues,
            functions={
                "api": api.function,
                "dispatcher": dispatcher.function,
                "worker": self.worker,
                "janitor": janitor,
            },
        )
        CfnOutput(self, "ApiUrl", value=api.rest_api.url)
        CfnOutput(self, "CallerPolicyArn", value=api.caller_policy.managed_policy_arn)
        CfnOutput(self, "AlarmTopicArn", value=monitoring.topic.topic_arn)
