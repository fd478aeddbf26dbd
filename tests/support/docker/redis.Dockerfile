# Debian's Redis, with the folder, user id and port of the public `redis` image.
ARG BASE
FROM $BASE
RUN groupadd --gid 999 redis && useradd --system --uid 999 --gid 999 redis \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends redis-server \
 && install -d -o redis -g redis /data \
 && apt-get clean && rm -r /var/lib/apt/lists/*
COPY redis.sh /usr/local/bin/docker-entrypoint.sh
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
