package listen_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/shared/listen"
)

func newPair(t *testing.T, serial int64) (certPEM, keyPEM []byte) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestARenewedCertificateIsServedOnceItsKeyFits(t *testing.T) {
	dir := t.TempDir()
	config := listen.Config{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	write := func(path string, content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cert, key := newPair(t, 1)
	write(config.CertFile, cert)
	write(config.KeyFile, key)
	l := bind(t, config)
	server := listen.NewServer(http.NotFoundHandler())
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	wantServed := func(when string, want int64) {
		t.Helper()
		conn, err := tls.Dial("tcp", l.Addr().String(), &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != want {
			t.Errorf("%s: certificate %d is served, want %d", when, got, want)
		}
	}
	wantServed("at the start", 1)
	cert, key = newPair(t, 2)
	os.Remove(config.CertFile)
	wantServed("with no file", 1)
	write(config.CertFile, cert)
	wantServed("with the old key", 1)
	write(config.KeyFile, key)
	wantServed("after the renewal", 2)
}
