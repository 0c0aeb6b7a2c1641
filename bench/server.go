package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/internal/zktest"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/dense"
	"github.com/urmia/urmia/ps/logic"
)

// serverRole makes this program a parameter server: its value is the address, and perhaps a key file.
const serverRole = "URMIA_BENCH_SERVER"

var oneOfEach = ps.Config{Workers: 1, Servers: 1}

func playServer(addr, keyFile string) {
	listener := must(net.Listen("tcp", addr))
	if keyFile != "" {
		listener = wire.Secure(listener, must(trust.LoadKey(keyFile)).TLS(), func(_ net.Addr, err error) { ok(err) })
	}
	fmt.Println("ready")
	ok(pstest.Host(context.Background(), listener, oneOfEach, 0))
}

// A workload prepares a worker, and returns the work to time. That returns what it read last.
type workload func(w *ps.Worker) (timed func() float32)

// overLoopback is a contender with a server process of its own for each run.
func (b *bench) overLoopback(secure bool, load workload) contender {
	return contender{map[bool]string{false: "ps", true: "ps over TLS"}[secure], func() (m measure) {
		addr, key, keyFile := must(zktest.FreeAddr()), trust.NewKey(), ""
		agent := ps.Agent{Config: oneOfEach, Workers: 1, Dial: func(context.Context, int) (io.ReadWriteCloser, error) { return net.Dial("tcp", addr) }}
		if secure {
			keyFile = b.dir + "/key"
			ok(key.Save(keyFile))
			defer os.Remove(keyFile)
			agent.Dial = func(ctx context.Context, _ int) (io.ReadWriteCloser, error) { return wire.Dial(ctx, addr, key.TLS()) }
		}
		server := exec.Command(must(os.Executable()))
		server.Env, server.Stderr = append(os.Environ(), serverRole+"="+addr+","+keyFile), os.Stderr
		ready := bufio.NewReader(must(server.StdoutPipe()))
		ok(server.Start())
		must(ready.ReadString('\n'))
		ok(agent.Run(context.Background(), func(w *ps.Worker) error {
			m = timeIt(load(w))
			return nil
		}))
		ok(server.Wait())
		return m
	}}
}

func timeIt(work func() float32) (m measure) {
	started := time.Now()
	last := work()
	m.elapsed = time.Since(started)
	must(fmt.Fprintln(&m.result, last))
	return m
}

const allKeys, keysPerRequest = 10_000_000, 10_000

// requests returns random keys, none of which comes twice in one request.
func requests(count int) (all [][]uint64) {
	random := rand.New(rand.NewPCG(1, 0))
	for range count {
		keys := make([]uint64, keysPerRequest)
		for i := range keys {
			keys[i] = uint64(1 + i*(allKeys/keysPerRequest) + random.IntN(allKeys/keysPerRequest-1))
		}
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		all = append(all, keys)
	}
	return all
}

// sparseRow pushes and then pulls each request's keys. An untimed first pass has made their rows.
func sparseRow(name string, table ps.Table, count int) row {
	return row{fmt.Sprintf("%s: %d million keys", name, 2*count*keysPerRequest/1e6), 3, func(b *bench) []contender {
		all, ones := requests(count), slices.Repeat([]float32{1}, keysPerRequest*table.Width)
		load := func(w *ps.Worker) func() float32 {
			rows, pulled := must(w.Declare(table)), make([]float32, len(ones))
			pass := func() float32 {
				for _, keys := range all {
					ok(errors.Join(rows.Set(keys, ones), rows.Pull(keys, pulled)))
				}
				return pulled[len(pulled)-1]
			}
			pass()
			return func() float32 {
				for _, keys := range all {
					ok(errors.Join(rows.Push(keys, ones), rows.Pull(keys, pulled)))
				}
				return min(pulled[len(pulled)-1], 2) // a key may have come in an earlier request too
			}
		}
		return []contender{b.overLoopback(false, load), b.overLoopback(true, load), b.redis(func(r *redis) func() float32 {
			pass := func(value float32) func() float32 {
				return func() (last float32) {
					row := must(binary.Append(nil, binary.LittleEndian, slices.Repeat([]float32{value}, table.Width)))
					for _, keys := range all {
						set, get := [][]byte{[]byte("MSET")}, [][]byte{[]byte("MGET")}
						for _, key := range keys {
							name := binary.LittleEndian.AppendUint64(nil, key)
							set, get = append(set, name, row), append(get, name)
						}
						r.call(set...)
						last = lastFloat(r.call(get...))
					}
					return last
				}
			}
			pass(1)()
			return pass(2)
		})}
	}}
}

const denseValues, denseTurns, singlePulls, records = 16 << 20, 10, 20_000, 20_000_000

func denseLoad(w *ps.Worker) func() float32 {
	tensor := must(dense.Declare(w, ps.Table{Name: "t", Shape: []int{denseValues}}))
	ones, pulled := slices.Repeat([]float32{1}, denseValues), make([]float32, denseValues)
	ok(errors.Join(tensor.Set(pulled), tensor.Pull(pulled)))
	return func() float32 {
		for range denseTurns {
			ok(errors.Join(tensor.Push(ones), tensor.Pull(pulled)))
		}
		return pulled[denseValues-1]
	}
}

func callbacks(store logic.Store[int, float32, float32]) func() measure {
	return func() measure {
		return timeIt(func() (answers float32) {
			total := 0
			ok(logic.Program[int, int, float32, float32]{
				Records: func(*ps.Worker) iter.Seq2[int, error] {
					return func(yield func(int, error) bool) {
						for i := 0; i < records && yield(i*7919%100_000, nil); {
							i++
						}
					}
				},
				Worker: func(w *logic.Worker[int, float32, float32]) logic.WorkerLogic[int, int, float32] {
					return logic.WorkerLogic[int, int, float32]{OnRecord: w.Pull, OnAnswer: func(key int, _ float32) {
						total++
						w.Push(key, 1)
					}}
				},
				Server: store.Open,
			}.Run(context.Background(), oneOfEach))
			return float32(total)
		})
	}
}

var serverRows = []row{
	sparseRow("ps, one float a key, hash table", ps.Table{Name: "t", Width: 1}, 300),
	sparseRow("ps, one float a key, flat", ps.Table{Name: "t", Width: 1, Shape: []int{allKeys}}, 300),
	sparseRow("ps, 32 floats a key, flat", ps.Table{Name: "t", Width: 32, Shape: []int{allKeys}}, 100),
	{"ps, dense: 64 MiB there and back, ten times", 3, func(b *bench) []contender {
		return []contender{b.overLoopback(false, denseLoad), b.overLoopback(true, denseLoad), b.pythonWorker(), b.iperf(2*denseTurns*4*denseValues, denseTurns),
			b.redis(func(r *redis) func() float32 {
				value := must(binary.Append(nil, binary.LittleEndian, slices.Repeat([]float32{denseTurns}, denseValues)))
				return func() (last float32) {
					for range denseTurns {
						r.call([]byte("SET"), []byte("t"), value)
						last = lastFloat(r.call([]byte("GET"), []byte("t")))
					}
					return last
				}
			})}
	}},
	{"ps, 20,000 pulls of one key", 5, func(b *bench) []contender {
		load := func(w *ps.Worker) func() float32 {
			rows, key, value := must(w.Declare(ps.Table{Name: "t"})), []uint64{1}, []float32{5}
			ok(rows.Push(key, value))
			return func() float32 {
				for range singlePulls {
					ok(rows.Pull(key, value))
				}
				return value[0]
			}
		}
		return []contender{b.overLoopback(false, load), b.overLoopback(true, load), b.redis(func(r *redis) func() float32 {
			r.call([]byte("SET"), []byte("k"), must(binary.Append(nil, binary.LittleEndian, float32(5))))
			return func() (last float32) {
				for range singlePulls {
					last = lastFloat(r.call([]byte("GET"), []byte("k")))
				}
				return last
			}
		})}
	}},
	{"ps, callbacks: 20 million pulls and pushes over 100,000 keys", 3, func(*bench) []contender {
		store := logic.Store[int, float32, float32]{Update: func(value, delta float32) float32 { return value + delta }}
		return []contender{{"in one process, flat", callbacks(logic.Flat(store, 0, 99_999))}, {"in one process, a map", callbacks(store)}}
	}},
}

// pythonWorker is the dense work from Python, as a train phase of `urmia run`.
func (b *bench) pythonWorker() contender {
	return contender{"Python worker under `urmia run`", func() measure {
		var seconds float64
		var last float32
		out := must(exec.Command(b.urmia, "run", "-t", b.python+" "+b.script("dense.py"), "--workers", "1").Output())
		must(fmt.Sscan(string(out), &seconds, &last))
		m := timeIt(func() float32 { return last })
		m.elapsed = time.Duration(seconds * float64(time.Second))
		return m
	}}
}

// iperf only sends the bytes, so it is given the result.
func (b *bench) iperf(bytes int, result float32) contender {
	return b.ifInstalled("iperf3", contender{"iperf3, the same bytes one way", func() measure {
		host, port, _ := net.SplitHostPort(must(zktest.FreeAddr()))
		server := exec.Command("iperf3", "-s", "-1", "--forceflush", "-B", host, "-p", port)
		awaitLine(server, "listening")
		defer server.Wait()
		return timeIt(func() float32 {
			ok(exec.Command("iperf3", "-c", host, "-p", port, "-n", strconv.Itoa(bytes), "-i", "0.1").Run())
			return result
		})
	}})
}

// awaitLine starts a server, and returns once it has printed some text.
func awaitLine(server *exec.Cmd, text string) {
	out := must(server.StdoutPipe())
	ok(server.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), text); {
		continue
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
}
