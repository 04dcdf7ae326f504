# One ZooKeeper server.
# shellcheck shell=bash disable=SC2034,SC2154 # dev-stack sets $data and $port, and reads $default_port

default_port=2181
artifacts=(
    org.apache.zookeeper:zookeeper:3.9.6
    io.dropwizard.metrics:metrics-core:4.2.40
    org.xerial.snappy:snappy-java:1.1.10.8
    org.slf4j:slf4j-simple:2.0.13
)

install_files() {
    fetch_jars "${artifacts[@]}"
}

serve() {
    cd "$data" || exit
    # A short tick allows sessions of 1 s. Every client comes from one address, so that has no cap.
    cat >zoo.cfg <<END
dataDir=./data
clientPortAddress=127.0.0.1
clientPort=$port
admin.enableServer=false
tickTime=500
maxSessionTimeout=60000
maxClientCnxns=0
autopurge.purgeInterval=1
END
    exec java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dzookeeper.preAllocSize=1024 \
        -cp "$(jar_folder "${artifacts[@]}")/*" org.apache.zookeeper.server.ZooKeeperServerMain zoo.cfg
}

answers() (
    exec 3<>"/dev/tcp/127.0.0.1/$port" && echo srvr >&3 && timeout 2 grep -q '^Mode:' <&3
) 2>/dev/null

address() {
    echo "ZOOKEEPER=127.0.0.1:$port"
}
