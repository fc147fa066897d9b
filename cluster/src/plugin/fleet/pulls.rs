//! What a cluster's pods show about the images that each namespace can pull. Pure.
//!
//! Only a kubelet can tell, since the answer depends on the node's network and credentials.

use std::collections::HashMap;

use crate::plugin::pod::Pod;
use crate::plugin::printable::printable;

/// What became of the tries to pull one image in one namespace.
pub enum Pull {
    Worked,
    /// The kubelet is failing to pull it for this pod. The name is safe to print.
    Failing {
        pod: String,
    },
}

/// The pulls that were seen, by namespace and image.
#[derive(Default)]
pub struct Pulls(HashMap<(String, String), Pull>);

impl Pulls {
    /// Notes what a pod shows. A failure outweighs a success, since some nodes may have a copy.
    pub fn observe(&mut self, pod: &Pod) {
        for container in pod.container_statuses() {
            let Some(image) = pod.image_of(&container.name) else { continue };
            let key = (pod.metadata.namespace.clone(), image.to_owned());
            if container.lacks_image() && !pod.has_ended() {
                self.0.insert(key, Pull::Failing { pod: printable(&pod.metadata.name) });
            } else if container.has_run() {
                self.0.entry(key).or_insert(Pull::Worked);
            }
        }
    }

    /// `None` if no pod of the namespace has tried the image.
    pub fn get(&self, namespace: &str, image: &str) -> Option<&Pull> {
        self.0.get(&(namespace.into(), image.into()))
    }

    /// Says why a new pod with this sidecar image would not start, if a pod shows that.
    pub fn failure(&self, namespace: &str, image: &str) -> Option<String> {
        let Pull::Failing { pod } = self.get(namespace, image)? else { return None };
        Some(printable(&format!(
            "new pods in {namespace} may not start, because the pod {pod} cannot pull the sidecar's image {image}; correct the image or its pull secret before you restart any pod"
        )))
    }
}
