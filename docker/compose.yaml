# Three ZooKeepers and three runners on one machine. `make cluster` builds the images and starts it.
x-zookeeper: &zookeeper
  image: urmia-zookeeper
  restart: unless-stopped
  entrypoint:
    - bash
    - -ec
    - |
      echo $${HOSTNAME#zk} > /var/lib/zookeeper/myid
      { cat /etc/zoo.cfg; printf '%s\n' initLimit=100 syncLimit=25 quorumListenOnAllIPs=true server.{1=zk1,2=zk2,3=zk3}:2888:3888; } > /tmp/zoo.cfg
      exec tini -- java -Xmx256m -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zoo.cfg

x-runner: &runner
  image: urmia
  restart: unless-stopped
  depends_on:
    key: {condition: service_completed_successfully}
  environment:
    - URMIA_ZK=zk1:2181,zk2:2181,zk3:2181
    - URMIA_KEY_FILE=/etc/urmia/cluster.key
    - URMIA_NO_CONTAINMENT
    # Docker's default profile denies mount namespaces, so tasks have no private /dev/shm.
    # URMIA_TASK_WRITE=/dev/shm lets all jobs share the container's.
    - URMIA_TASK_WRITE

services:
  key:
    image: urmia
    entrypoint: [sh, -c, "test -f /etc/urmia/cluster.key || urmia keygen /etc/urmia/cluster.key"]
    volumes: ["key:/etc/urmia"]
  zk1: {<<: *zookeeper, hostname: zk1, volumes: ["zk1:/var/lib/zookeeper"]}
  zk2: {<<: *zookeeper, hostname: zk2, volumes: ["zk2:/var/lib/zookeeper"]}
  zk3: {<<: *zookeeper, hostname: zk3, volumes: ["zk3:/var/lib/zookeeper"]}
  n1: {<<: *runner, hostname: n1, ports: ["127.0.0.1:7421:7420"], volumes: ["n1:/var/lib/urmia", "key:/etc/urmia:ro"]}
  n2: {<<: *runner, hostname: n2, ports: ["127.0.0.1:7422:7420"], volumes: ["n2:/var/lib/urmia", "key:/etc/urmia:ro"]}
  n3: {<<: *runner, hostname: n3, ports: ["127.0.0.1:7423:7420"], volumes: ["n3:/var/lib/urmia", "key:/etc/urmia:ro"]}

volumes: {key: {}, zk1: {}, zk2: {}, zk3: {}, n1: {}, n2: {}, n3: {}}
