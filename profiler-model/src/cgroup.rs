//! What the path of a control group says of its container and its Kubernetes pod.

use crate::label;

/// The place of a pod in a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodPath<'a> {
    /// The cgroup that holds the pod, which outlasts it.
    pub parent: &'a str,
    pub uid: String,
    /// The ID of the pod's own container, whatever that runs inside.
    pub container: Option<&'a str>,
}

impl<'a> PodPath<'a> {
    /// Takes `kubepods/burstable/podUID/ID`, and `kubepods-burstable-podUID.slice` with `_` for `-`.
    pub fn of(path: &'a str) -> Option<Self> {
        let after_top = path.find("kubepods")? + "kubepods".len();
        let (at, uid) = path.match_indices("pod").find_map(|(at, _)| {
            let uid = path[at + "pod".len()..].split(['/', '.']).next()?.replace('_', "-");
            (at > after_top && is_pod_uid(&uid)).then_some((at, uid))
        })?;
        let parent = &path[..path[..at].rfind('/')?.max(1)];
        Some(Self { parent, uid, container: path[at..].split('/').find_map(container_in) })
    }
}

/// A UUID, or the hash that a static pod has.
pub fn is_pod_uid(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_hexdigit).count();
    digits == 32 && text.len() == digits + text.matches('-').count()
}

pub fn is_container_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The ID of the innermost container.
pub fn container_id(path: &str) -> Option<&str> {
    path.rsplit('/').find_map(container_in)
}

/// `ID`, `docker-ID.scope`, `cri-containerd-ID.scope`, `crio-ID`, `libpod-ID.scope`, `x.slice:crio:ID`.
/// A container's monitor, `conmon`, is not in it.
fn container_in(part: &str) -> Option<&str> {
    let id = part.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
    (is_container_id(id) && !part.contains("conmon")).then_some(id)
}

/// Whether a label of a pod's sample has another value in the pod that takes its place.
pub fn ends_with_pod(key: &str, value: &str) -> bool {
    match key {
        label::POD | label::CONTAINER => true,
        label::CGROUP => PodPath::of(value).is_some(),
        label::UNIT => value.split(['-', '.']).any(is_container_id),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "1f2e3d4c-0000-4000-8000-00000000abcd";

    fn spell(path: &str) -> String {
        let path = path.replace("U_D", &UID.replace('-', "_")).replace("UID", UID);
        path.replace("ID", &"a".repeat(64)).replace("INNER", &"b".repeat(64))
    }

    #[test]
    fn finds_the_pod_under_each_driver_and_runtime() {
        for (parent, rest) in [
            ("/kubepods", "podUID/ID"),
            ("/kubepods/burstable", "podUID/crio-ID/container"),
            ("/kubepods/besteffort", "podUID/ID/docker/INNER"),
            ("/kubepods.slice", "kubepods-podU_D.slice/cri-containerd-ID.scope"),
            ("/kubelet.slice", "kubelet-kubepods-burstable-podU_D.slice/docker-ID.scope"),
            ("/system.slice/containerd.service", "kubepods-podU_D.slice:cri-containerd:ID"),
        ] {
            let (path, id) = (spell(&format!("{parent}/{rest}")), spell("ID"));
            let expected = PodPath { parent, uid: UID.to_owned(), container: Some(&id) };
            assert_eq!(PodPath::of(&path), Some(expected));
        }
        let monitor = spell("/kubepods.slice/kubepods-podU_D.slice/crio-conmon-ID.scope");
        assert_eq!(PodPath::of(&monitor).map(|pod| pod.container), Some(None));
    }

    #[test]
    fn other_paths_have_no_pod() {
        for path in
            ["", "/kubepods", "/kubepods/podé/ID", "/machine.slice/podUID/ID", "kubepodsUID"]
        {
            assert_eq!(PodPath::of(&spell(path)), None, "{path}");
        }
    }
}
