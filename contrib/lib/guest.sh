# shellcheck shell=bash
# A QEMU guest with a Debian root and its kernel, for trials that need a kernel of their own. It is emulated in software
# and has no network device, so it works anywhere. Source lib/common.sh and lib/build.sh first.
# shellcheck disable=SC2154  # $checkout, $builds

# in_throw_away_root RELEASE ARGUMENT...: builds, and runs this script again in a root that can become the guest's disk.
in_throw_away_root() {
    [[ ${IN_DEBIAN_THROW_AWAY:-} != true ]] || return 0
    "$checkout/contrib/in-debian" "$1" "$checkout/contrib/install-packages" guest
    "$checkout/contrib/in-debian" "$1" "$checkout/contrib/test" --only build
    exec "$checkout/contrib/in-debian" --throw-away "$1" "$(realpath "$0")" "${@:2}"
}

# install_trial NAME: contrib/guest/NAME has its checks, and NAME.conf is its slurm.conf.
install_trial() {
    local guest=$checkout/contrib/guest pmix
    make_programs
    cp "$guest/$1.conf" /etc/slurm/slurm.conf
    cp "$guest/$1" /usr/local/bin/trial
    cp "$guest/checks.sh" "$builds"/programs/* /usr/local/bin/
    cp "$guest/trial.service" /etc/systemd/system/
    read -ra pmix < <(pkg-config --cflags --libs pmix)
    cc -D_GNU_SOURCE -g "$checkout/tests/cluster/programs/pmix_script.c" -o /usr/local/bin/pmix_script "${pmix[@]}"
    cp -a "$builds/test/stage/run/pmix_custom" /opt/
    echo "/opt/pmix_custom /run/pmix_custom none bind" >/etc/fstab
    echo guest >/etc/hostname
    printf '%s\n' "127.0.0.1 localhost" "10.77.0.1 guest n1 n2 n3" >/etc/hosts
    sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
    useradd --create-home mpiuser
    mungekey --create --force
    chown munge: /etc/munge/munge.key
}

# boot TRIALS_ARGUMENT [QEMU_OPTION...]
boot() {
    local kernel=(root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off fsck.mode=skip TERM=dumb
        systemd.unit=trial.service systemd.show_status=no systemd.firstboot=off "systemd.setenv=ARGUMENT=$1")
    # A plain bind mount shows the root without /proc, /sys and the checkout.
    mkdir /run/root
    mount --bind / /run/root
    mke2fs -q -t ext4 -O ^has_journal -d /run/root /run/disk 5G

    say "booting $(basename "$(realpath /vmlinuz)")"
    timeout 3600 qemu-system-x86_64 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 2G \
        -nodefaults -nic none -display none -serial stdio -no-reboot \
        -kernel /vmlinuz -initrd /initrd.img -append "${kernel[*]}" \
        -drive file=/run/disk,format=raw,if=virtio,cache=unsafe "${@:2}" </dev/null |
        sed -u 's/\r$//' | tee /run/console
    grep -Eq '^[1-9][0-9]* passed, 0 failed$' /run/console || die "the trial failed"
}
