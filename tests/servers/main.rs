//! The built binary beside real servers and outside test sets. `.ci/servers` installs what these
//! tests need and runs them. Every server listens on loopback only.

#[path = "../support/mod.rs"]
mod support;

mod harness;

mod admin_page;
mod adopted;
mod consul;
mod dns;
mod etcd;
mod galera;
mod grpc;
mod haproxy;
mod ldap;
mod memcached;
mod mongodb;
mod monitoring;
mod mqtt;
mod mysql;
mod name_services;
mod nats;
mod node;
mod opensearch;
mod outside;
mod own_addresses;
mod patroni;
mod pgbouncer;
mod pgpool;
mod php_fpm;
mod postgres;
mod postgres_exporter;
mod rabbitmq;
mod redis;
mod smtp;
mod sphinx;
mod tls_peers;
mod tomcat;
mod vault;
mod zookeeper;
