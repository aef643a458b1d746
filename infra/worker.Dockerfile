# The worker as an image: cdk deploy --all -c packaging=container
ARG PYTHON_VERSION=3.13
FROM amazon/aws-lambda-python:${PYTHON_VERSION}

# Add the system tools that your agent needs here. Python 3.11's image has yum, later ones dnf.
RUN installer=$(command -v dnf || command -v yum) && $installer install -y git && $installer clean all

COPY requirements/worker.txt .
COPY lambdas/agent/requirements.txt agent.txt
RUN pip install --no-cache-dir --target . -r worker.txt -r agent.txt

COPY store_adapter store_adapter
COPY lambdas lambdas
RUN python -m compileall -qq --invalidation-mode unchecked-hash lambdas store_adapter

CMD ["lambdas.worker.handler.handler"]
