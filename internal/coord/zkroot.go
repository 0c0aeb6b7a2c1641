package coord

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/urmia/urmia/internal/hostport"
)

// parseConnectString splits "host:port,host:port/root". The root is empty for ZooKeeper's own.
func parseConnectString(text string) (servers []string, root string, err error) {
	serverList, rootName, hasRoot := strings.Cut(strings.TrimSpace(text), "/")
	servers, err = hostport.NormalizeList(serverList, defaultPort)
	if err != nil {
		return nil, "", fmt.Errorf("--zk: %w", err)
	}
	if !hasRoot {
		return servers, defaultRoot, nil
	}
	root = strings.TrimRight("/"+rootName, "/")
	if strings.Contains(root, ",") {
		return nil, "", fmt.Errorf("--zk: invalid root %q: give the root once, after the last server", root)
	}
	return servers, root, nil
}

// prepare makes the root. That also proves the password, which AddAuth accepts unseen.
func (s *zkSession) prepare(password string) error {
	err := s.retry(func() error { return s.conn.AddAuth("digest", []byte(aclUser+":"+password)) })
	if err != nil {
		return err
	}
	if err := s.createWithParents(s.root + receiptsPath); err != nil {
		return err
	}
	s.shareAncestors()
	return nil
}

// createWithParents works upwards from znode, because creating an ancestor that exists can fail with
// ErrNoAuth: the server checks the parent's ACL first.
func (s *zkSession) createWithParents(znode string) error {
	create := func() error {
		_, err := s.conn.Create(znode, nil, 0, s.aclFor(znode))
		return err
	}
	err := s.retry(create)
	if errors.Is(err, ErrNoNode) {
		if err := s.createWithParents(path.Dir(znode)); err != nil {
			return err
		}
		err = s.retry(create)
	}
	return Ignore(err, ErrExists)
}

// aclFor lets anyone list and create children above the cluster's root, where clusters with other
// keys put theirs.
func (s *zkSession) aclFor(znode string) []zk.ACL {
	if len(znode) >= len(path.Dir(s.root)) {
		return s.acl
	}
	return slices.Concat(s.acl, zk.WorldACL(zk.PermRead|zk.PermCreate))
}

// shareAncestors migrates the ancestors of the root that have only this cluster's private ACL. A
// failure leaves an ancestor as it is, which this cluster does not depend on.
func (s *zkSession) shareAncestors() {
	for ancestor := path.Dir(path.Dir(s.root)); ancestor != "/"; ancestor = path.Dir(ancestor) {
		acl, stat, err := s.conn.GetACL(ancestor)
		if err == nil && slices.Equal(acl, s.acl) {
			_, _ = s.conn.SetACL(ancestor, s.aclFor(ancestor), stat.Aversion)
		}
	}
}
