# The usage history as release 0d57e4d left it on a cluster. Do not edit.
metadata:
  annotations:
    slipway.ci/usage: H4sIAAAAAAAA/7xWy27jSAz8lQXPskCyn+rbYv9gd09Z+NCxe2NnZEmjlpMJDP37oP2SjGjsCeDE8MFiE1Ukq8T2DqJ/Ccs/O3DAyGaGNEP7L0mH0lGRG0PCFMaqB8ggdqGJ4P7bQbNuQrmuAjiIq7o5noGDVV0uIYPSx+7vbTUFiglUSFSqKBJo42N3AF3UVefXVWjBDb9nmHLqdXVM8hOVCsf0AP28n2ew9G+HxKV/u8xEdPtvIu1C5auE9BoeIYP/S/9SJ9rY1B1k8Fw/RnCUQQyLulpGcJr7eZ9dafzJV0/XGheOdW6VMSxZ8v0a13uo4L+B28Gi2YLDnCUXGWzCpm7fwJEhTJ8+hXz1V92GOGQ1PsawBNe129BnH6IhY+WIRrKeojlkXdDcWygeCUWYHcawg+2+McyJKYPwYxFiPD72Q9mnNG0wjWlIPAb6G7rXj89h0cXr0guVWy2tYSHu53mhJjQRjCNNmAo1pckh61M1Gb886ixJG75vQ+wSK+aosrNGLIviQqSiKCZUIqklXsh0itzSqaxjd00k6Yhzttag1VY+wJ2GcZ6BsDnTjRpffbu5ViM7oXNGpTSxkXcyUgKdMBIaO4yfCiOmfISSvtRIIkei7DCn/UG6u/45ndK7Nx9tYe3YVvvAhK8kGX3pq1Pkva8S+x9NvYyDcHHjy/Jj195HJzQi/aXHCPGGwxZ+sQrXChUOKdek0RrW97OYtAnq+PbHsc14EEMbQmu17DMo15t1Yt2dD1lbKZRUun9nVVJqAGGlpq1qCubfve6QPrXcUbWGzHS1Gukrb007vaKFTrX6uG2H5+MmzokuNrZRhbzY2CMgYrSpTcQx3Dh6Wu+ST/9V6m4V2r0FQrMKm9D6cha7uvVPARylRY2I2Pfzft7/HAB2qTrUxgoAAA==
    slipway.ci/usage-format: '1'
  creationTimestamp: '2027-01-08T14:02:39Z'
  labels:
    slipway.ci/usage-history: 'true'
  name: ci-usage-0
  namespace: test-x2hg5
  resourceVersion: '776'
  uid: 51ed0c2c-df4c-4c1b-b42b-cdbe3e0c585e
spec: {}
