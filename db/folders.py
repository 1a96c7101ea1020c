"""What kind of file system a ledger lies on."""

from pathlib import Path

NETWORK_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "9p", "drvfs", "vboxsf", "virtiofs"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
}


def is_on_network(path: Path) -> bool:
    """Say whether other machines may have the file open, as they may in a folder that a virtual machine shares."""
    import psutil

    real = path.resolve()
    if real.drive.startswith("\\\\"):
        return True
    # Of two mounts at one place, the later one hides the earlier.
    mounts = [mount for mount in reversed(psutil.disk_partitions(all=True)) if real.is_relative_to(mount.mountpoint)]
    mount = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return mount is not None and (
        mount.fstype.removeprefix("fuse.") in NETWORK_SYSTEMS or "remote" in mount.opts.split(",")
    )
