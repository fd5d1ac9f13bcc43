# Workers need none: one that is stopped hands its jobs back.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: widelane-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: api
