// Package integration tests the built command, as real processes against a real ZooKeeper.
//
// The scripts in testdata read like a terminal. Those in tasks/ run twice, through `urmia run` and
// on three runners. The tests in Go break things at chosen moments: a task stops at a gate, a
// loopback port of the test, until the test lets it go on.
package integration
