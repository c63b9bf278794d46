/* The host's side of links.cl. */
#include "kmeans/gpu/state.h"

enum {
    POSITION_BYTES = LINKED_COLUMNS * sizeof(double),
    LINK_BYTES = CENTRE_LINKS * sizeof(centre_link)
};

static void add_cost(const gpu_clustering *self, batch_cost *cost) {
    cost->fixed_bytes += self->base.job.k * (POSITION_BYTES + LINK_BYTES);
}

static void open_links(gpu_clustering *self) {
    self->links.positions = queue_allocate(&self->work, self->base.job.k * POSITION_BYTES);
    self->links.links = queue_allocate(&self->work, self->base.job.k * LINK_BYTES);
}

static void prepare(gpu_clustering *self, void *centres) {
    gpu_queue *work = &self->work;
    cluster_arguments arguments = self->arguments;
    link_buffers own = self->links;
    LAUNCH(work, per_item("kmeans_links", "load_centres", arguments.k), arguments, centres, own.positions);
    LAUNCH(work, per_group("kmeans_links", "link_centres", arguments.k), arguments, own.positions, own.links);
}

static void label(gpu_clustering *self) {
    link_buffers own = self->links;
    LAUNCH(&self->work, per_item("kmeans_links", "follow_links", self->arguments.count), self->arguments,
           self->points.values, own.positions, own.links, self->counts, self->failures, self->fresh);
}

const labelling gpu_label_by_links = {add_cost, open_links, prepare, label, NULL};
