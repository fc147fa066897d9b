# MySQL and MariaDB: ready when it greets, or takes a login
#
# If the check has no user, the server's greeting is enough. If it has a user, the login and a
# ping must succeed. The official images first start a temporary server, which listens on no
# port and so does not count as ready.
#
# This recipe never restarts the server. The port is closed during crash recovery, and a restart
# would begin the recovery again.
#
# You supply: `user` and `password`, unless inject finds them. Without them, the server counts
#   each check in Aborted_connects.
# Source: github.com/MariaDB/mariadb-docker and github.com/docker-library/mysql, docker-entrypoint.sh
x-pod:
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
  mysql:
    mysql: localhost:3306
    ready: []
    tests:
      - name: accepting
        given:
          body: '{"rows": []}'
        expect: { ready: true }
