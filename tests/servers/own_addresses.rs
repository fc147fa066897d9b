//! Which addresses count as the pod's own, in a network namespace that leads nowhere.

use std::process::Command;

use crate::harness::Folder;
use crate::support::{finish, probeshim};

/// Whether the server at `host` counts as the pod's app. `validate` warns of two apps whose
/// recipes each have a `notify`, and so shows it without making any connection.
fn counts_as_own(host: &str, nonlocal_bind: u8) -> bool {
    let folder = Folder::new();
    let check = |host: &str| format!("{{recipe: envoy, http: 'http://{host}:9901'}}");
    let config = format!("checks: {{a: {}, b: {}}}", check("localhost"), check(host));
    let script = format!(
        "set -e
         ip link set lo up
         ip address add 192.0.2.1/32 dev lo
         ip address add 2001:db8::1/128 dev lo
         ip link add pod type veth peer name node
         ip link set node up
         ip link set pod up
         ip address add 198.51.100.1/24 dev pod
         ip address add 198.51.100.2/24 dev pod
         ip address add 2001:db8:1::1/64 dev pod nodad
         ip route add default dev pod
         echo {nonlocal_bind} > /proc/sys/net/ipv4/ip_nonlocal_bind
         echo {nonlocal_bind} > /proc/sys/net/ipv6/ip_nonlocal_bind
         exec \"$0\" validate -c {}",
        folder.write("probeshim.yaml", config)
    );
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "sh", "-c", &script]).arg(probeshim().get_program());
    let ran = finish(&mut unshare, b"");
    assert_eq!(ran.code, 0, "{}", ran.output());
    ran.stderr.contains("several recipes have a notify")
}

#[test]
#[ignore = "needs root and iproute2"]
fn only_an_assigned_address_is_the_pods_own_even_where_any_can_be_bound() {
    for nonlocal_bind in [0, 1] {
        for own in ["192.0.2.1", "198.51.100.1", "198.51.100.2", "[2001:db8::1]", "[2001:db8:1::1]"]
        {
            assert!(counts_as_own(own, nonlocal_bind), "{own}, with {nonlocal_bind}");
        }
        for remote in ["198.51.100.9", "203.0.113.9", "[2001:db8:1::9]", "[2001:db8:2::9]"] {
            assert!(!counts_as_own(remote, nonlocal_bind), "{remote}, with {nonlocal_bind}");
        }
    }
}
