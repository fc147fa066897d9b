//! The recipes beside their real apps. `.ci/apps` runs each app's `install`, and then its tests.

#[path = "../support/mod.rs"]
mod support;

// The apps need only a part of what the servers do.
#[allow(dead_code, unused_imports)]
#[path = "../servers/harness/mod.rs"]
mod harness;

mod java;
mod postgres;

mod airflow;
mod aspnet_core;
mod flink;
mod grpc_health_probe;
mod hadoop_namenode;
mod kafka_connect;
mod keycloak;
mod kube_linter;
mod solr;
mod spring_boot;
mod trino;
