package runner

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	runtimemetrics "runtime/metrics"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/job"
)

func (d *daemon) vitals() job.Vitals {
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	vitals := job.Vitals{BusySlots: d.tasks.BusySlots(), Goroutines: runtime.NumGoroutine(), Heap: heap[0].Value.Uint64()}
	vitals.DiskFree, vitals.DiskSize = d.blobs.Room()
	return vitals
}

// serveMonitor serves metrics and health checks to anyone, until the server is closed.
func (d *daemon) serveMonitor() (*http.Server, error) {
	listener, err := net.Listen("tcp", d.Monitor)
	if err != nil {
		return nil, fmt.Errorf("--monitor: %w", err)
	}
	metrics.ExposeMetadata(true)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", d.writeMetrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if d.view.Load() == nil {
			http.Error(w, "not connected to ZooKeeper", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	limitConnections(server, refusing)
	go func() { _ = server.Serve(listener) }() // ends with the server
	return server, nil
}

func (d *daemon) writeMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	vitals, ready := d.vitals(), uint64(0)
	if view := d.view.Load(); view != nil {
		ready = 1
		metrics.WriteGaugeUint64(w, "urmia_nodes", uint64(len(view.Now())))
		metrics.WriteGaugeUint64(w, "urmia_nodes_up", uint64(len(view.Now().Live())))
	}
	metrics.WriteGaugeUint64(w, "urmia_ready", ready)
	metrics.WriteGaugeUint64(w, "urmia_slots", uint64(d.Slots))
	metrics.WriteGaugeUint64(w, "urmia_slots_busy", uint64(vitals.BusySlots))
	metrics.WriteGaugeUint64(w, "urmia_disk_free_bytes", uint64(vitals.DiskFree))
	metrics.WriteGaugeUint64(w, "urmia_disk_size_bytes", uint64(vitals.DiskSize))
	meter.Set.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
}
