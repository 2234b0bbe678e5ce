# profilerd on every node. Set the image and the URL, then:
#   kubectl apply -f daemonset.yaml
#   kubectl -n profilerd create secret generic profilerd --from-file=credentials
apiVersion: v1
kind: Namespace
metadata:
  name: profilerd
  labels:
    # The lower levels forbid hostPID, hostPath and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: profilerd
  namespace: profilerd
data:
  profilerd.toml: |
    frequency = 19
    window = "1m"
    metrics = "0.0.0.0:9464"
    push = "clickhouse+https://clickhouse.example:8443/profiles?credentials=/run/secrets/profilerd/credentials"
    # Also label samples with their container's image.
    pod_images = false

    [retention]
    # How long an outage of the server may last without loss.
    windows_for = "12h"
    max_age = "2d"
    max_size = "500 MB"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profilerd
  namespace: profilerd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: profilerd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: profilerd
    spec:
      # It records the processes of its own PID namespace, and of those below it.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: profilerd
          image: registry.example/profilerd:0.1.0
          args: ["--label", "host=$(NODE)"]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Debug information is unpacked there, into files without a name.
            - name: CACHE_DIRECTORY
              value: /var/lib/profilerd
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              cpu: 500m
              memory: 512Mi
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The runtime's own profile forbids reading the mappings of the host's processes.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # The service's six, and three to run the symbolizer as `nobody` and end it. Debian's and
              # Ubuntu's kernels also want SYS_ADMIN while kernel.perf_event_paranoid is above 2.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, SETUID, SETGID, KILL]
          volumeMounts:
            - name: config
              mountPath: /etc/profilerd
              readOnly: true
            - name: credentials
              mountPath: /run/secrets/profilerd
              readOnly: true
            - name: store
              mountPath: /var/lib/profilerd
            # The entries of these two name the pods. No log is opened.
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
            - name: container-logs
              mountPath: /var/log/containers
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: profilerd
        - name: credentials
          secret:
            secretName: profilerd
            defaultMode: 0400
        # The queue must outlive the pod.
        - name: store
          hostPath:
            path: /var/lib/profilerd-pod
            type: DirectoryOrCreate
        - name: pod-logs
          hostPath:
            path: /var/log/pods
        - name: container-logs
          hostPath:
            path: /var/log/containers
