# Three jobs start together, and each fetches a page from all three.
steps:
  - label: gang
    parallelism: 3
    image: busybox:1.36
    command: |
      mkdir -p /tmp/www && echo "hello from rank $$SLIPWAY_GANG_RANK" > /tmp/www/index.html
      httpd -p 8080 -h /tmp/www -vv 2> /tmp/served -f &
      for host in $$(echo "$$SLIPWAY_GANG_HOSTS" | tr , ' '); do
        until wget -qO- "http://$$host:8080/" 2> /dev/null; do sleep 1; done
      done
      until [ "$$(grep -c response:200 /tmp/served)" -ge "$$SLIPWAY_GANG_SIZE" ]; do sleep 1; done
      kill $$!
    plugins:
      - kubernetes:
          gang: true
          checkout: {skip: true}
