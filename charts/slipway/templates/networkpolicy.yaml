{{- $jobNamespace := include "slipway.jobNamespace" . }}
{{- if include "slipway.isOn" (list . "isolate-ingress") }}
{{- /* The controller adds a policy for each gang and each job with objects. Pods from before it did so lack the label, and stay open. */}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-jobs-ingress" "namespace" $jobNamespace) | nindent 2 }}
spec:
  podSelector:
    matchExpressions:
      - {key: slipway.ci/network-group, operator: Exists}
  policyTypes: [Ingress]
{{- end }}
{{- if include "slipway.isOn" (list . "restrict-fork-egress") }}
{{- /* The controller sets this label only on a pod that no other egress policy selects, since policies add up. */}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-forks-egress" "namespace" $jobNamespace) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      slipway.ci/egress: no-metadata
  policyTypes: [Egress]
  egress:
    - to:
        {{- /* With Cilium, an ipBlock matches no pod of the cluster. */}}
        - namespaceSelector: {}
        - ipBlock:
            cidr: 0.0.0.0/0
            except:
              - 169.254.0.0/16 # link-local: most clouds' metadata, and EKS Pod Identity
              - 168.63.129.16/32 # Azure's WireServer
              - 100.100.100.200/32 # Alibaba Cloud
              - 192.0.0.192/32 # Oracle Cloud
        - ipBlock:
            cidr: "::/0"
            except:
              - fe80::/10 # link-local: OpenStack
              - fd00:ec2::/32 # AWS
              - fd20:ce::254/128 # Google Cloud
              - fd00:c1::a9fe:a9fe/128 # Oracle Cloud
              - fd00:42::42/128 # Scaleway
    {{- /* NodeLocal DNSCache and the clouds' resolvers are at those addresses. */}}
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
{{- end }}
