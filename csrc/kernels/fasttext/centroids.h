/* The search for each point's nearest centroid, which is nearly all the work of k-means. */
#ifndef FM_KERNELS_CENTROIDS_H
#define FM_KERNELS_CENTROIDS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const float *columns; /* coordinate c of point i is columns[c * n_points + i] */
    size_t n_points, width;
    const float *centroids; /* coordinate c of centroid k is centroids[k * stride + c] */
    size_t n_centroids, stride; /* at most 256 centroids */
} fm_centroid_search;

/* Writes each point's nearest centroid, the first of equals, and the squared distance to it. */
typedef void (*fm_nearest_centroids)(uint8_t *codes, float *distances, const fm_centroid_search *search);

#endif
