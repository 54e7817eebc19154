# npm ci would delete node_modules first. npm install keeps what is current.
steps:
  - label: test
    image: node:26
    commands:
      - npm install --prefer-offline --no-save --no-audit
      - npm test
    plugins:
      - kubernetes:
          cache: [~/.npm, node_modules]
