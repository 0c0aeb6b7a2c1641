package runner

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// zooKeeperTLS returns how to secure the connections to ZooKeeper, or nil if they are plain.
func (c *Config) zooKeeperTLS() (*tls.Config, error) {
	if !c.ZooKeeperTLS && c.ZooKeeperCA+c.ZooKeeperCert+c.ZooKeeperKey == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.ZooKeeperCA != "" {
		authorities, err := os.ReadFile(c.ZooKeeperCA)
		if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(authorities) {
			err = fmt.Errorf("%s has no PEM certificate", c.ZooKeeperCA)
		}
		if err != nil {
			return nil, fmt.Errorf("--zk-ca: %w", err)
		}
	}
	if c.ZooKeeperCert+c.ZooKeeperKey != "" {
		own, err := tls.LoadX509KeyPair(c.ZooKeeperCert, c.ZooKeeperKey)
		if err != nil {
			return nil, fmt.Errorf("--zk-cert and --zk-key: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
