# Neo4j with its Browser, and the retigraph command beside it. See docs/guides/database.md.
name: retigraph

services:
  neo4j:
    image: neo4j:2026.10.2
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j-data:/data
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more characters, without a slash}
      # The private server's settings: src/retigraph/server/neo4j.conf gives the reasons.
      NEO4J_server_memory_heap_max__size: ${RETIGRAPH_DB_HEAP:-1g}
      NEO4J_server_memory_pagecache_size: ${RETIGRAPH_DB_PAGE_CACHE:-512m}
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_db_query_default__language: CYPHER_5
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_db_tx__log_preallocate: "false"
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_db_tx__log_rotation_size: 32m
      NEO4J_db_checkpoint_interval_time: 1m
      NEO4J_db_checkpoint_interval_tx: "500"
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]
      interval: 5s
      start_period: 5m
    stop_grace_period: 2m

  retigraph:
    # Started by `docker compose run`, not by `up`.
    profiles: [command]
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      RETIGRAPH_DB: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more characters, without a slash}

volumes:
  neo4j-data:
