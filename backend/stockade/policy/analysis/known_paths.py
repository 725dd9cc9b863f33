"""Names that people recognise, for witnesses. They never decide whether there is a finding."""

from stockade.policy.automata.expression import ANYTHING, Expression, one_of


def _paths(text: str) -> Expression:
    return one_of(text.encode().split())


_FAMOUS = _paths("""
    /etc/shadow /proc/sys/kernel/core_pattern /proc/sysrq-trigger /sys/kernel/uevent_helper
    /sys/firmware/dmi/tables/DMI /sys/kernel/security/lsm
""")
_REAL = _paths("""
    /proc/kcore /proc/kmsg /proc/kallsyms /proc/cmdline /proc/mtrr /proc/bus/pci/devices
    /proc/acpi/wakeup /proc/irq/default_smp_affinity /proc/scsi/scsi /proc/asound/cards
    /proc/driver/nvidia/params /proc/fs/nfsd/threads /proc/tty/drivers
    /proc/1/attr/current /proc/1/attr/exec /proc/1/attr/apparmor/ /proc/1/cmdline /proc/1/environ
    /proc/1/fd/ /proc/1/loginuid /proc/1/maps /proc/1/mem /proc/1/mounts /proc/1/net/dev
    /proc/1/oom_score_adj /proc/1/stat /proc/1/status /proc/1/task/1/comm /proc/1/uid_map
    /proc/sys/fs/binfmt_misc/register /proc/sys/fs/file-max /proc/sys/fs/inotify/max_user_watches
    /proc/sys/kernel/hostname /proc/sys/kernel/modprobe /proc/sys/kernel/panic
    /proc/sys/kernel/shmmax /proc/sys/kernel/random/write_wakeup_threshold
    /proc/sys/kernel/yama/ptrace_scope /proc/sys/net/core/somaxconn /proc/sys/net/ipv4/ip_forward
    /proc/sys/net/ipv4/conf/all/rp_filter /proc/sys/net/ipv6/conf/eth0/disable_ipv6
    /proc/sys/user/max_user_namespaces /proc/sys/vm/drop_caches /proc/sys/vm/swappiness
    /sys/block/sda/queue/scheduler /sys/bus/pci/rescan /sys/bus/usb/drivers_probe
    /sys/class/net/eth0/mtu /sys/class/backlight/acpi_video0/brightness
    /sys/devices/pci0000:00/0000:00:02.0/config /sys/devices/system/cpu/online
    /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor /sys/devices/virtual/dmi/id/product_name
    /sys/devices/virtual/net/lo/mtu /sys/devices/virtual/powercap/intel-rapl/enabled
    /sys/firmware/acpi/tables/DSDT /sys/firmware/efi/efivars/ /sys/fs/bpf/ /sys/fs/fuse/connections/
    /sys/fs/cgroup/cgroup.procs /sys/fs/cgroup/memory.max /sys/kernel/debug/tracing/trace
    /sys/kernel/mm/transparent_hugepage/enabled /sys/kernel/security/apparmor/profiles
    /sys/kernel/security/apparmor/.load /sys/module/apparmor/parameters/enabled /sys/power/state
    /dev/console /dev/fuse /dev/kmsg /dev/kvm /dev/mem /dev/null /dev/pts/0 /dev/sda /dev/tty
    /dev/dri/card0 /dev/net/tun /dev/snd/controlC0 /dev/urandom
    /bin/bash /bin/cat /sbin/init /usr/bin/env /usr/bin/python3 /usr/sbin/nologin
    /etc/hosts /etc/passwd /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt
    /home/user/.bashrc /home/user/.ssh/id_rsa /root/.bashrc /run/docker.sock /var/log/syslog
    /lib/x86_64-linux-gnu/libc.so.6 /usr/lib/x86_64-linux-gnu/libc.so.6 /usr/share/zoneinfo/UTC
""")
_FOLDERS = _paths("""
    /proc/ /proc/1/ /proc/sys/kernel/ /proc/sys/net/ /sys/kernel/ /sys/devices/ /sys/firmware/
    /sys/fs/ /sys/class/ /dev/ /etc/ /tmp/ /home/user/ /usr/bin/ /usr/lib/ /var/lib/ /run/
""")

FILLER = b"example"  # stands where a pattern has a star
REAL_FILES = (_FAMOUS, _REAL)
IN_REAL_FOLDERS: tuple[Expression, ...] = ((*_FOLDERS, FILLER, *ANYTHING), (*_FOLDERS, *ANYTHING))
