# With no storage-class, volumes are of the cluster's default.
caches: {size: 20Gi, max-total: 2Ti, git: true}
own-repositories: [github.com/acme/*]
