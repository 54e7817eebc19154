# The step talks to a web server that lives and dies with it.
steps:
  - label: resources
    image: busybox:1.36
    command: until wget -qO- "http://$$SLIPWAY_SERVICE_WEB:8080/"; do sleep 1; done
    plugins:
      - kubernetes:
          checkout: {skip: true}
          resources:
            - kind: ConfigMap
              metadata: {name: site}
              data: {index.html: "hello from the job's own server\n"}
            - kind: Service
              metadata: {name: web}
              spec:
                clusterIP: None
                selector: {app: web}
            - kind: Deployment
              metadata: {name: web}
              spec:
                template:
                  metadata:
                    labels: {app: web}
                  spec:
                    terminationGracePeriodSeconds: 1
                    containers:
                      - name: web
                        image: busybox:1.36
                        command: [httpd, -f, -p, "8080", -h, /site]
                        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
                        volumeMounts: [{name: site, mountPath: /site}]
                    volumes: [{name: site, configMap: {name: site}}]
