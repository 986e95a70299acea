# Written by `fedorbit deploy compose`; run that again rather than editing this file.
services:
  orchestrator:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: build
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    - /var/lib/fedorbit/unfinished
    - ./runs:/runs
    - type: bind
      source: .
      target: /inputs
      read_only: true
      bind:
        create_host_path: false
    - type: bind
      source: ${FEDORBIT_DATA:-./runs}
      target: /data
      read_only: true
      bind:
        create_host_path: false
    command:
    - orchestrate
    - '4'
    - '4'
    - '4'
    - '4'
    - '4'
    - --scenario=demo
    build:
      context: .
      dockerfile: deploy/Dockerfile
    user: root
    working_dir: /inputs
    environment:
      FEDORBIT_SCENARIO: ${FEDORBIT_SCENARIO:-}
      FEDORBIT_SET: ${FEDORBIT_SET:-}
      FEDORBIT_DATA: ${FEDORBIT_DATA:-}
      FEDORBIT_SPEED: ${FEDORBIT_SPEED:-}
      FEDORBIT_VIEW_PORT: ${FEDORBIT_VIEW_PORT:-9091}
    ports:
    - 127.0.0.1:${FEDORBIT_VIEW_PORT:-9091}:8080
  ground:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - ground
  relay-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - relay-0
  sat-0-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-0-0
  sat-0-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-0-1
  sat-0-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-0-2
  sat-0-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-0-3
  relay-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - relay-1
  sat-1-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-1-0
  sat-1-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-1-1
  sat-1-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-1-2
  sat-1-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-1-3
  relay-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - relay-2
  sat-2-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-2-0
  sat-2-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-2-1
  sat-2-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-2-2
  sat-2-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-2-3
  relay-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - relay-3
  sat-3-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-3-0
  sat-3-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-3-1
  sat-3-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-3-2
  sat-3-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-3-3
  relay-4:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - relay-4
  sat-4-0:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-4-0
  sat-4-1:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-4-1
  sat-4-2:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-4-2
  sat-4-3:
    image: fedorbit-node:${COMPOSE_PROJECT_NAME}
    pull_policy: never
    init: true
    volumes:
    - cache:/var/lib/fedorbit/cache
    - secret:/var/lib/fedorbit/secret
    command:
    - serve
    - sat-4-3
  prometheus:
    image: docker.io/prom/prometheus:v3.13.5
    command:
    - --config.file=/etc/fedorbit/prometheus.yml
    - --storage.tsdb.path=/tmp
    - --log.level=warn
    ports:
    - 127.0.0.1:${FEDORBIT_PROMETHEUS_PORT:-9090}:9090
    volumes:
    - type: bind
      source: ./deploy/prometheus
      target: /etc/fedorbit
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - /tmp:mode=1777
volumes:
  cache: {}
  secret: {}
