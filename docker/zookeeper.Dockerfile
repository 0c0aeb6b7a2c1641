# One ZooKeeper server, from Debian's package. Mount a configuration at /etc/zoo.cfg. Netty is for TLS.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends zookeeper default-jre-headless tini \
 && mkdir /opt/netty && ln -s /usr/share/java/netty-*.jar /opt/netty \
 && rm -rf /var/lib/apt/lists/* /var/lib/zookeeper/myid
COPY zoo.cfg /etc/zoo.cfg
USER zookeeper
EXPOSE 2181
ENTRYPOINT ["tini", "--", "java", "-cp", "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/opt/netty/*"]
CMD ["org.apache.zookeeper.server.ZooKeeperServerMain", "/etc/zoo.cfg"]
