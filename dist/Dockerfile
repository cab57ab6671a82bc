# An image with every tool and provider that a repository pins, for any CPU and with no emulator: the first stage
# runs on the build machine's own platform, and the second runs nothing.
#
# The context is the repository, with iacup's release archives in the folder IACUP_ARCHIVES.

# Needs sh, tar and gzip; and git, if a full lock has modules in Git and there is no mirror.
ARG BUILDER=debian:stable-slim
# iacup needs nothing of it. Terraform needs CA certificates to reach most backends, and git for modules that are not locked.
ARG BASE=scratch

FROM --platform=$BUILDPLATFORM $BUILDER AS toolchain
ARG BUILDARCH
ARG TARGETARCH
ARG IACUP_ARCHIVES=.iacup
ARG IACUP_MIRROR
ARG IACUP_MIRROR_KEY
ARG IACUP_LOCKED
# The optional secret is a config.toml for this stage alone: logins in it do not reach the image.
RUN --mount=type=bind,target=/src --mount=type=secret,id=iacup-config,target=/iacup/config.toml \
    mkdir -p /iacup /release /image/tmp /image/work \
    && chmod 1777 /image/tmp /image/work \
    && tar -xzf "/src/$IACUP_ARCHIVES"/iacup-*-"linux_$BUILDARCH.tar.gz" -C /release \
    && IACUP_HOME=/iacup /release/iacup -C /src export --recursive --platform "linux_$TARGETARCH" \
        --with-iacup "/src/$IACUP_ARCHIVES"/iacup-*-"linux_$TARGETARCH.tar.gz" --output /toolchain.tar \
    && tar -xf /toolchain.tar -C /image

FROM $BASE
COPY --from=toolchain /image/ /
ENV IACUP_HOME=/opt/iacup \
    HOME=/tmp \
    PATH=/opt/iacup/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
WORKDIR /work
CMD ["terraform", "version"]
