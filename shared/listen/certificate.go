package listen

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log"
	"os"
	"sync"
)

// loadTLS loads the certificate and its key. It returns nil if neither file is set.
func (c Config) loadTLS() (*tls.Config, error) {
	names := c.Names.orDefaults()
	switch {
	case c.CertFile == "" && c.KeyFile == "":
		return nil, nil
	case c.KeyFile == "":
		return nil, fmt.Errorf("%s: is set without %s; set both or neither", names.CertFile, names.KeyFile)
	case c.CertFile == "":
		return nil, fmt.Errorf("%s: is set without %s; set both or neither", names.KeyFile, names.CertFile)
	}
	files := &certificateFiles{certFile: c.CertFile, keyFile: c.KeyFile, settings: names.CertFile + ", " + names.KeyFile}
	if err := files.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: files.current, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}, nil
}

// certificateFiles is a certificate that may be renewed while it is served.
type certificateFiles struct {
	certFile, keyFile, settings string

	mu      sync.Mutex
	pair    *tls.Certificate
	certPEM []byte // of pair
	fault   string // the last one that was logged
}

// current reads the files at each handshake, which costs far less than the handshake does.
// A renewal replaces them one after the other, so the last good pair stays until they fit again.
func (f *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.load(); err == nil {
		f.fault = ""
	} else if f.fault != err.Error() {
		f.fault = err.Error()
		log.Printf("still serving the earlier certificate: %v", err)
	}
	return f.pair, nil
}

func (f *certificateFiles) load() error {
	certPEM, err := os.ReadFile(f.certFile)
	if err == nil && f.pair != nil && bytes.Equal(certPEM, f.certPEM) {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return fmt.Errorf("%s: %w; they must name a PEM certificate and its key", f.settings, err)
	}
	f.pair, f.certPEM = &pair, certPEM
	return nil
}
