# From the top of the checkout: docker build -f examples/scheduled/Dockerfile -t kubeplan .
# Add helm, kustomize or sops if your apps use them.
FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source && rm -r /source
USER 65532
ENTRYPOINT ["kubeplan"]
