"""A Kubernetes node without its kubelet: containerd runs a pod, and the DaemonSet's pod beside it.

Usage: node.py MANIFEST RECEIVER ARGUMENT..., as process 1 of namespaces of its own, in a folder with
the programs `profilerd`, `brief` and `pause`. RECEIVER is a command, and the ARGUMENTs go to
profilerd. The node's folders are under `node`. A line on standard input ends it.

It asks of the runtime what a kubelet would, over CRI, and makes the kubelet's links to the logs.
"""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import time
import uuid

import yaml

HERE = os.getcwd()
SOCKET = "/run/containerd/containerd.sock"
OWN, OF_NODE = 1, 2
MASKED = ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]

CONTAINERD = f"""
version = 2
root = "{HERE}/node/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
    "io.containerd.snapshotter.v1.overlayfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{ conf_dir = "{HERE}/node/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "{HERE}/node/runc" }}
"""

# The node's cgroup has no controllers, so a sandbox can have no share of the CPU.
RUNC = """#!/bin/sh
[ -f config.json ] && sed -i 's/,"cpu":{"shares":2}//' config.json
exec runc "$@"
"""


def run(line):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


def wait_until(is_done):
    deadline = time.time() + 50
    while not is_done():
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.05)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(fields):
    """A protocol buffer message, from its values by field number."""
    out = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            else:
                data = encode(value) if isinstance(value, dict) else value.encode()
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def call(method, fields, service="RuntimeService"):
    """Returns the answer, or raises its error."""
    body = encode(fields)
    curl = f"curl -sS --http2-prior-knowledge --unix-socket {SOCKET} -D /dev/stderr --data-binary @- -H te:trailers"
    url = f"-H content-type:application/grpc http://localhost/runtime.v1.{service}/{method}"
    framed = b"\0" + len(body).to_bytes(4, "big") + body
    done = subprocess.run(f"{curl} {url}".split(), input=framed, capture_output=True)
    if b"grpc-status: 0" not in done.stderr:
        raise ConnectionError(method, done.stderr)
    return done.stdout[5:]


def has_image(name):
    try:
        return call("ImageStatus", {1: {1: name}}, "ImageService")
    except ConnectionError:
        return False


def import_image(name, files, entrypoint):
    """`files` has the source of each path in the image."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        for path, source in files.items():
            tar.add(source, path)
    root = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer.getbuffer()).hexdigest()]}
    config = {"architecture": "amd64", "os": "linux", "config": {"Entrypoint": entrypoint}, "rootfs": root}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with tarfile.open("image.tar", "w") as tar:
        for path, data in (parts | {"layer.tar": layer.getvalue()}).items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    run("ctr --namespace k8s.io images import --no-unpack image.tar")
    wait_until(lambda: has_image(name))


def mounts_of(container, spec):
    volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
    for mount in container.get("volumeMounts", []):
        volume = volumes[mount["name"]]
        source = f"{HERE}/node{volume.get('hostPath', {}).get('path', '/volumes/' + mount['name'])}"
        os.makedirs(source, exist_ok=True)
        yield {1: mount["mountPath"], 2: source, 3: mount.get("readOnly", False)}


def security_of(container, namespaces):
    context = container.get("securityContext", {})
    capabilities = context.get("capabilities", {})
    has_filter = context.get("seccompProfile") == {"type": "RuntimeDefault"}
    return {
        1: {1: capabilities.get("add", []), 2: capabilities.get("drop", [])},
        3: namespaces,
        5: {1: context.get("runAsUser", 0)},
        7: context.get("readOnlyRootFilesystem", False),
        11: not context.get("allowPrivilegeEscalation", True),
        13: MASKED,
        14: READ_ONLY,
        15: {1: 0 if has_filter else 1},
    }


def start_pod(namespace, name, spec):
    """Returns the ID of its one container, and the path of that one's log."""
    uid, [container] = str(uuid.uuid4()), spec["containers"]
    logs = f"/var/log/pods/{namespace}_{name}_{uid}"
    os.makedirs(f"node{logs}/{container['name']}")
    # There is no network plugin.
    namespaces = {1: OF_NODE, 2: OF_NODE if spec.get("hostPID") else OWN}
    linux = {1: f"/kubepods/burstable/pod{uid}", 2: {1: namespaces}}
    sandbox = {1: {1: name, 2: uid, 3: namespace}, 3: f"{HERE}/node{logs}", 8: linux}
    sandbox_id = call("RunPodSandbox", {1: sandbox})[2:].decode()
    variables = {it["name"]: it.get("value", "h") for it in container["env"]}
    config = {
        1: {1: container["name"]},
        2: {1: container["image"]},
        4: [re.sub(r"\$\((\w+)\)", lambda it: variables[it[1]], word) for word in container["args"]],
        6: [{1: key, 2: value} for key, value in variables.items()],
        7: list(mounts_of(container, spec)),
        11: f"{container['name']}/0.log",
        15: {2: security_of(container, namespaces)},
    }
    container_id = call("CreateContainer", {1: sandbox_id, 2: config, 3: sandbox})[2:].decode()
    call("StartContainer", {1: container_id})
    log = f"{logs}/{container['name']}/0.log"
    os.symlink(log, f"node/var/log/containers/{name}_{namespace}_{container['name']}-{container_id}.log")
    return container_id, f"node{log}"


def start_app(name):
    context = {"runAsUser": 1000}
    secret = {"name": "PASSWORD", "value": "s3cret-of-the-pod"}
    container = {"name": "api", "image": "localhost/api:1.4", "args": ["120000"], "env": [secret]}
    start_pod("shop", name, {"containers": [container | {"securityContext": context}]})


def main(manifest, receiver, *arguments):
    assert os.getpid() == 1, "it mounts over /run, so it needs namespaces of its own"
    with open(manifest) as file:
        documents = {it["kind"]: it for it in yaml.safe_load_all(file)}
    spec = documents["DaemonSet"]["spec"]["template"]["spec"]
    [container] = spec["containers"]
    container["args"] += arguments
    # Debian's kernels want more, as the manifest says.
    if int(run("cat /proc/sys/kernel/perf_event_paranoid")) > 2:
        container["securityContext"]["capabilities"]["add"].append("SYS_ADMIN")
    for name, text in documents["ConfigMap"]["data"].items():
        write(f"node/volumes/config/{name}", text)
    write("node/containerd.toml", CONTAINERD)
    write("node/runc", RUNC)
    run("chmod +x node/runc; mkdir -p node/var/log/containers; busybox ip link set lo up")
    run("mount -t tmpfs none /run; mount -t cgroup2 none /sys/fs/cgroup")
    subprocess.Popen(f"exec {receiver}", shell=True)
    subprocess.Popen("exec containerd --config node/containerd.toml --log-level error", shell=True)
    wait_until(lambda: os.path.exists(SOCKET))

    libraries = {path: path for path in re.findall(r"(/\S+) \(", run("ldd ./profilerd"))}
    entrypoint = ["/usr/bin/profilerd", "--config", "/etc/profilerd/profilerd.toml"]
    import_image(container["image"], libraries | {entrypoint[0]: "profilerd"}, entrypoint)
    import_image("localhost/pause:1", {"/pause": "pause"}, ["/pause"])
    import_image("localhost/api:1.4", {"/brief": "brief"}, ["/brief"])

    start_app("api-earlier")
    daemon, log = start_pod("profilerd", "profilerd-x2x4z", spec)
    subprocess.Popen(["tail", "-F", "-n+1", log])
    probe = f"curl -fs -o /dev/null http://127.0.0.1:{container['ports'][0]['containerPort']}"
    wait_until(lambda: os.system(probe + container["readinessProbe"]["httpGet"]["path"]) == 0)
    start_app("api-later")
    print("both pods run", flush=True)
    sys.stdin.readline()
    call("StopContainer", {1: daemon, 2: 30})


main(*sys.argv[1:])
