# The config of `make demo`.
caches: {size: 512Mi, max-size: 512Mi, max-total: 1Gi}
own-repositories: [example.com/*]
