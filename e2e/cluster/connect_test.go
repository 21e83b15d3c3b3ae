//go:build cluster && unix

package cluster

import (
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// The development server has neither TLS nor keys, so a relay in front of it asks for them.
func TestTLSAndTheAPIKeyComeFromFlagsOrVariables(t *testing.T) {
	r := newRig(t)
	r.refused(1, "give --tls=false", "cluster", "list", "--api-key", "right")
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	r.write(r.out, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})))
	r.relay("none", grpc.Creds(credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0])),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			if !slices.Contains(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), "Bearer right") {
				return status.Error(codes.PermissionDenied, "wrong key")
			}
			return next(server, stream)
		}))
	ca, list := filepath.Join(r.out, "ca.pem"), []string{"cluster", "list", "--queue", r.queue}

	r.refused(1, "certificate", append(list, "--api-key", "right")...)
	r.cli(append(list, "--api-key", "right", "--tls-ca-path", ca)...)
	r.Env = append(r.Env, "TEMPORAL_API_KEY=right", "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+ca)
	r.cli(list...)
	r.refused(1, "wrong key", append(list, "--api-key", "wrong")...)
	r.refused(1, "certificate", append(list, "--tls-server-name", "other.invalid")...)
	r.refused(1, "cannot use Temporal's settings", append(list, "--tls-cert-path", ca)...)
}
