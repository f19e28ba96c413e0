FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/yett ./cmd/yett && mkdir /out/home

# The image has the program, root certificates and a home: no shell, and no root.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/yett /usr/local/bin/yett
COPY --from=build --chown=65532:65532 /out/home /var/lib/yett
USER 65532:65532
ENV PATH=/usr/local/bin YETT_HOME=/var/lib/yett
VOLUME /var/lib/yett
EXPOSE 9388
ENTRYPOINT ["yett"]
CMD ["help"]
