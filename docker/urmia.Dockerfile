# `make cluster` builds this, in a directory that has the command for Linux.
# Tasks can run only what the image has, so build your own from this one.
FROM debian:bookworm-slim
RUN useradd --system --uid 7420 urmia && install -d -o urmia -m 700 /var/lib/urmia /etc/urmia
COPY urmia /usr/local/bin/urmia
USER 7420
ENV URMIA_DATA=/var/lib/urmia URMIA_LISTEN=:7420
VOLUME /var/lib/urmia
EXPOSE 7420
ENTRYPOINT ["urmia"]
CMD ["runner"]
