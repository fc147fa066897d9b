# What the templates need to know of sources and recipes. Do not edit it; run:
#   REGENERATE=1 cargo test --test manifests file_of_recipes
sources: {"dns":"address","file":"path","grpc":"address","http":"url","kubernetes":"path","mongodb":"address","mysql":"address","postgres":"address","redis":"address","tcp":"address"}
notifying: ["envoy","jenkins","trino"]
recipes:
  airflow: {"airflow":{"http":{"alivePath":"/api/v2/version","url":"http://localhost:8080/api/v2/monitor/health"},"ready":[]}}
  amqp: {"amqp":{"ready":[],"tcp":{"address":"localhost:5672","send":{"hex":"41 4d 51 50 00 00 09 01"},"until":"(?s-u)\\xce$|^AMQP.{4}"}}}
  aspnet-core: {"aspnet-core":{"http":{"alivePath":"/alive","url":"http://localhost:8080/healthz"},"ready":[]}}
  bitbucket: {"bitbucket":{"drainWhen":[],"http":{"aliveIfConnects":true,"url":"http://localhost:7990/status"},"ready":[]}}
  confluence: {"confluence":{"drainWhen":[],"http":{"aliveIfConnects":true,"url":"http://localhost:8090/status"},"live":[],"ready":[]}}
  consul: {"consul":{"http":{"alivePath":"/","url":"http://localhost:8500/v1/status/leader"},"ready":[]}}
  elasticsearch: {"elasticsearch":{"http":{"alivePath":"/","url":"http://localhost:9200/_cluster/health"},"ready":[]}}
  envoy: {"envoy":{"drainWhen":[],"http":{"url":"http://localhost:9901/ready"},"ready":[]}}
  etcd: {"etcd":{"http":{"alivePath":"/version","url":"http://localhost:2379/health?exclude=NOSPACE"},"ready":[]}}
  flink: {"flink":{"http":{"alivePath":"/config","url":"http://localhost:8081/jobs/overview"},"ready":[]}}
  galera: {"galera":{"mysql":{"address":"localhost:3306","query":"SHOW GLOBAL STATUS WHERE Variable_name IN ('wsrep_local_state', 'wsrep_cluster_status', 'wsrep_ready')","user":"root"},"ready":[]}}
  grafana: {"grafana":{"http":{"alivePath":"/healthz","url":"http://localhost:3000/api/health"},"ready":[]}}
  hadoop-namenode: {"hadoop-namenode":{"drainWhen":[],"http":{"alivePath":"/static/hadoop.css","url":"http://localhost:9870/jmx?qry=Hadoop:*"},"ready":[]}}
  influxdb: {"influxdb":{"http":{"alivePath":"/ping","url":"http://localhost:8086/ready"},"ready":[]}}
  jenkins: {"jenkins":{"drainWhen":[],"http":{"aliveIfConnects":true,"followRedirects":true,"url":"http://localhost:8080/health"},"live":[],"ready":[]}}
  jira: {"jira":{"drainWhen":[],"http":{"aliveIfConnects":true,"url":"http://localhost:8080/status"},"ready":[]}}
  kafka-connect: {"kafka-connect":{"http":{"alivePath":"/","url":"http://localhost:8083/connectors/${KAFKA_CONNECTOR}/status"},"ready":[]}}
  keycloak: {"keycloak":{"drainWhen":[],"http":{"alivePath":"/health/live","url":"http://localhost:9000/health/ready"},"ready":[]}}
  kibana: {"kibana":{"http":{"alivePath":"/ui/favicons/favicon.svg","url":"http://localhost:5601/api/status"},"ready":[]}}
  ldap: {"ldap":{"ready":[],"tcp":{"address":"localhost:389","steps":[{"send":{"hex":"30 0c 02 01 01 60 07 02 01 03 04 00 80 00"},"until":"(?s-u)\\x0a\\x01.\\x04"},{"send":{"hex":"30 05 02 01 02 42 00"}}]}}}
  memcached: {"memcached":{"ready":[],"tcp":{"address":"localhost:11211","send":"version\r\n","until":"\\r\\n"}}}
  mongodb: {"mongodb":{"drainWhen":[],"mongodb":{"address":"localhost:27017"},"ready":[]}}
  mqtt: {"mqtt":{"ready":[],"tcp":{"address":"localhost:1883","steps":[{"send":{"hex":"10 0c 00 04 4d 51 54 54 04 02 00 0a 00 00"},"until":"(?s-u)^.{4}"},{"send":{"hex":"e0 00"}}]}}}
  mysql: {"mysql":{"mysql":{"address":"localhost:3306"},"ready":[]}}
  nats: {"nats":{"ready":[],"tcp":{"address":"localhost:4222","until":"\\r\\n"}}}
  nextcloud: {"nextcloud":{"http":{"alivePath":"/%zz","url":"http://localhost:80/status.php"},"ready":[]}}
  opensearch: {"opensearch":{"http":{"alivePath":"/","url":"http://localhost:9200/_cluster/health?local=true"},"ready":[]}}
  patroni: {"patroni":{"http":{"alivePath":"/liveness","url":"http://localhost:8008/health"},"ready":[]}}
  pgbouncer: {"pgbouncer":{"postgres":{"address":"localhost:6432","database":"pgbouncer"},"ready":[]}}
  php-fpm: {"php-fpm":{"http":{"alivePath":"/%zz","url":"http://localhost:80/fpm-status?json"},"ready":[]}}
  postgres: {"postgres":{"postgres":{"address":"localhost:5432","database":"postgres"},"ready":[]}}
  postgres-exporter: {"postgres-exporter":{"http":{"alivePath":"/","url":"http://localhost:9187/metrics"},"ready":[]}}
  rabbitmq: {"rabbitmq":{"http":{"alivePath":"/","url":"http://localhost:15672/api/health/checks/local-alarms"},"ready":[]}}
  rabbitmq-legacy: {"rabbitmq-legacy":{"http":{"alivePath":"/","url":"http://localhost:15672/api/healthchecks/node"},"ready":[]}}
  redis: {"redis":{"ready":[],"tcp":{"address":"localhost:6379","send":"INFO persistence\r\nINFO replication\r\nCLUSTER INFO\r\nPING\r\n","until":"(?m)^-.*\\r\\n|^# Replication\\r\\n([^\\r\\n]+\\r\\n)*\\r\\n"}},"redis-redis":{"ready":[],"redis":{"address":"localhost:6379","command":"INFO"}}}
  redis-ping: {"redis-ping":{"ready":[],"tcp":{"address":"localhost:6379","send":"PING\r\n","until":"(?m)^(\\+PONG|[^+\\r\\n].*)\\r\\n"}},"redis-ping-redis":{"ready":[],"redis":{"address":"localhost:6379"}}}
  redis-sentinel: {"redis-sentinel":{"ready":[],"redis":{"address":"localhost:26379","command":"SENTINEL CKQUORUM mymaster"}}}
  smtp: {"smtp":{"ready":[],"tcp":{"address":"localhost:25","aliveIfConnects":true,"until":"(?m)^[0-9]{3}( .*)?\\r?\\n"}}}
  solr: {"solr":{"drainWhen":[],"http":{"alivePath":"/","url":"http://localhost:8983/solr/${SOLR_CORE}/admin/ping?wt=json"},"ready":[]}}
  solr-semaphore: {"solr-semaphore":{"drainWhen":[],"http":{"alivePath":"/","url":"http://localhost:8983/solr/${SOLR_CORE}/admin/ping?action=status&wt=json"},"ready":[]}}
  sonarqube: {"sonarqube":{"drainWhen":[],"http":{"aliveIfConnects":true,"url":"http://localhost:9000/api/system/status"},"ready":[]}}
  spring-boot: {"spring-boot":{"http":{"aliveIfConnects":true,"url":"http://localhost:8080/actuator/health"},"live":[],"ready":[]}}
  trino: {"trino":{"drainWhen":[],"http":{"url":"http://localhost:8080/v1/info"},"idleWhen":[],"ready":[]}}
  vault: {"vault":{"http":{"alivePath":"/","url":"http://localhost:8200/v1/sys/health"},"ready":[]}}
  zookeeper: {"zookeeper":{"ready":[],"tcp":{"address":"localhost:2181","send":"srvr"}}}
