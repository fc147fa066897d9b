# MySQL and MariaDB: ready when it greets, or takes a login
#
# With no user, the greeting is enough. With one, the login and a ping must succeed. Nothing
# restarts the server: its port is closed during crash recovery, which a restart would begin
# again. The images' first, temporary server listens on no port, so it is not mistaken for the
# real one.
# You supply: `user` and `password`, unless inject finds them. Without them, the server's
#   Aborted_connects counts each probe.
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
