FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -w -X example.com/kubectl-seldon/internal/cli.version=$VERSION" \
    -o /kubectl-seldon ./cmd/seldonctl

# Not distroless: GitLab runs a job's script in the image's own shell.
FROM alpine:3.22
COPY LICENSE /usr/share/licenses/kubectl-seldon/
COPY --from=build /kubectl-seldon /usr/local/bin/
# A number, since runAsNonRoot cannot vouch for a name.
USER 65532:65532
ENTRYPOINT ["kubectl-seldon"]
