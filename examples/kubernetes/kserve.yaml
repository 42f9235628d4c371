# inferry as a runtime of KServe's. It was checked against KServe's schemas, and has not been run in a cluster.
# It needs the image and the secret of deployment.yaml. Callers send Authorization: Bearer TOKEN.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: inferry
spec:
  supportedModelFormats:
    - {name: onnx, version: "1"}
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: registry.example/inferry:latest
      # KServe puts the model into this folder, and the InferenceService's name in place of {{.Name}}.
      args: [serve, -m, /mnt/models, --name, "{{.Name}}", --host, 0.0.0.0, --port, "8080"]
      env:
        - name: INFERRY_TOKEN
          valueFrom:
            secretKeyRef: {name: inferry, key: token}
        - {name: INFERRY_CACHE_DIR, value: /tmp/inferry}
      ports:
        - {containerPort: 8080, protocol: TCP}
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        timeoutSeconds: 5
      resources:
        requests: {cpu: "2", memory: 1Gi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: yolov8n
spec:
  predictor:
    model:
      runtime: inferry
      protocolVersion: v2
      modelFormat: {name: onnx}
      storageUri: pvc://models/yolov8n  # A folder with one model.
