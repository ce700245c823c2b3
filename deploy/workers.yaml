# Workers for the server of server.yaml. Scale them at will: they hold no state.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: opdiff-workers
spec:
  replicas: 4
  selector:
    matchLabels: {app: opdiff-worker}
  template:
    metadata:
      labels: {app: opdiff-worker}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: opdiff
          imagePullPolicy: IfNotPresent
          args:
            - work
            - --server=opdiff:7411
            - --ca=/tls/tls.crt
            - --token-file=/token/token
            - --backends=highway,ort
            # As many as the cores requested below. `all` would count those of the node.
            - --jobs=2
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: token, mountPath: /token, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # The certificate alone, without its key.
        - name: tls
          secret:
            secretName: opdiff-tls
            items: [{key: tls.crt, path: tls.crt}]
        - name: token
          secret: {secretName: opdiff-worker}
        - name: tmp
          emptyDir: {}
