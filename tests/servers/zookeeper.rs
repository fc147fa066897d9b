//! The ZooKeeper recipe, against a real server.

use crate::harness::{Folder, Server, Watcher, command, free_port};

fn member(folder: &Folder, id: u8, port: u16, ensemble: &str) -> Server {
    folder.write("myid", id.to_string());
    let config = format!(
        "dataDir={folder}\nclientPortAddress=127.0.0.1\nclientPort={port}\n\
         tickTime=1000\ninitLimit=10\nsyncLimit=5\nadmin.enableServer=false\n{ensemble}"
    );
    Server::start(command(&format!(
        "java -Xmx128m -XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar
         org.apache.zookeeper.server.quorum.QuorumPeerMain {}",
        folder.write("zoo.cfg", &config)
    )))
}

#[test]
#[ignore = "needs Debian's zookeeper"]
fn a_member_is_unready_without_a_quorum() {
    let (folders, port) = ([Folder::new(), Folder::new()], free_port());
    let line = |id| format!("server.{id}=127.0.0.1:{}:{}\n", free_port(), free_port());
    let ensemble = [1, 2, 3].map(line).concat();
    let _watched = member(&folders[0], 1, port, &ensemble);
    let mut peer = member(&folders[1], 2, free_port(), &ensemble);
    let watcher = Watcher::tcp("zookeeper", port);
    watcher.expect_ready();

    peer.stop();
    watcher.expect_unready("not currently serving");
    peer.restart();
    watcher.expect_ready();
}
