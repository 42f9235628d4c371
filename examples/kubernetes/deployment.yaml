# inferry behind a Service. It was checked against Kubernetes' schemas, and has not been run in a cluster.
# Build the image from the Dockerfile, put the model on the volume, and then:
#   kubectl create secret generic inferry --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inferry
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: inferry
  template:
    metadata:
      labels:
        app.kubernetes.io/name: inferry
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would set variables that begin with INFERRY_.
      terminationGracePeriodSeconds: 45  # The pause below, and the 30 s that a request may wait.
      containers:
        - name: inferry
          image: registry.example/inferry:latest
          args: [serve, -m, /models/yolov8n.onnx, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: INFERRY_TOKEN
              valueFrom:
                secretKeyRef: {name: inferry, key: token}
            - {name: INFERRY_CACHE_DIR, value: /cache}
          ports:
            - {name: http, containerPort: 8080}
          # These two paths need no token.
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop:  # Requests still come until every node has heard that the pod is leaving.
              exec:
                command: [sleep, "5"]
          resources:  # inferry takes as many threads as the limit has cores.
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: inferry
spec:
  selector:
    app.kubernetes.io/name: inferry
  ports:
    - {name: http, port: 80, targetPort: http}
