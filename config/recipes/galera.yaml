# Galera: ready when in the primary component, and caught up
#
# A node that is cut off from its cluster still accepts logins and pings, so the check runs a
# query. State 4 is Synced, and state 2 is Donor. A donor is ready, because it may be the only
# node that serves while a second node joins. A joining node keeps its port closed during the
# state transfer. A restart would begin the transfer again, so this recipe never restarts a
# node.
#
# You supply: `user` and `password`, unless inject finds them. The user needs no privilege.
# Source: github.com/MariaDB/mariadb-docker, healthcheck.sh
x-pod:
  needsLogin: true
  credentials:
    mysql:
      - password: [MARIADB_ROOT_PASSWORD, MYSQL_ROOT_PASSWORD]
        user: [MARIADB_ROOT_USER, MYSQL_ROOT_USER]
        defaultUser: root
      - password: [MARIADB_MASTER_ROOT_PASSWORD, MYSQL_MASTER_ROOT_PASSWORD]
        user: [MARIADB_MASTER_ROOT_USER, MYSQL_MASTER_ROOT_USER]
        defaultUser: root
      - password: [MARIADB_PASSWORD, MYSQL_PASSWORD]
        user: [MARIADB_USER, MYSQL_USER]
checks:
  galera:
    mysql:
      address: localhost:3306
      user: root
      query: >-
        SHOW GLOBAL STATUS
        WHERE Variable_name IN ('wsrep_local_state', 'wsrep_cluster_status', 'wsrep_ready')
    ready:
      - json: $.rows[?@.Variable_name == 'wsrep_cluster_status'].Value
        equals: Primary
      - json: $.rows[?@.Variable_name == 'wsrep_ready'].Value
        equals: "ON"
      - json: $.rows[?@.Variable_name == 'wsrep_local_state'].Value
        oneOf: [2, 4]
    tests:
      - name: synced
        given:
          body: '{"rows": [{"Variable_name": "wsrep_local_state", "Value": "4"}, {"Variable_name": "wsrep_cluster_status", "Value": "Primary"}, {"Variable_name": "wsrep_ready", "Value": "ON"}]}'
        expect: { ready: true }
      - name: a donor
        given:
          body: '{"rows": [{"Variable_name": "wsrep_local_state", "Value": "2"}, {"Variable_name": "wsrep_cluster_status", "Value": "Primary"}, {"Variable_name": "wsrep_ready", "Value": "ON"}]}'
        expect: { ready: true }
      - name: joined, and still catching up
        given:
          body: '{"rows": [{"Variable_name": "wsrep_local_state", "Value": "3"}, {"Variable_name": "wsrep_cluster_status", "Value": "Primary"}, {"Variable_name": "wsrep_ready", "Value": "ON"}]}'
        expect: { ready: false }
      - name: cut off
        given:
          body: '{"rows": [{"Variable_name": "wsrep_local_state", "Value": "0"}, {"Variable_name": "wsrep_cluster_status", "Value": "non-Primary"}, {"Variable_name": "wsrep_ready", "Value": "OFF"}]}'
        expect: { ready: false }
      - name: a server without Galera
        given:
          body: '{"rows": []}'
        expect: { ready: false }
