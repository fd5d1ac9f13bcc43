# Two API replicas and a worker, on a PostgreSQL database that you provide. Push the image, name it
# under `images`, then:
#
#   kubectl create secret generic widelane \
#     --from-literal=WIDELANE_DATABASE_URL=postgres://user:password@host/database \
#     --from-literal=WIDELANE_API_KEY="$(openssl rand -hex 24)"
#   kubectl apply -k deploy/kubernetes
#
# The secret can hold any other setting too, such as WIDELANE_PREDICT_KEY.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - api.yaml
  - worker.yaml
  - service.yaml
  - disruption-budget.yaml
labels:
  - pairs:
      app.kubernetes.io/name: widelane
    includeSelectors: true
images:
  - name: widelane
    newName: widelane
    newTag: 0.1.0
