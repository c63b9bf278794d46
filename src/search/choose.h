/* What `auto` means for a search: the engines' estimates, for what is known of the data. */
#ifndef SEARCH_CHOOSE_H
#define SEARCH_CHOOSE_H

#include "device/planner.h"
#include "search/index.h"

/* An estimate is trusted to be the faster only if it is under this fraction of the other. */
#define CLEAR_GAIN 0.7

typedef struct {
    structure_kind kind;
    search_cost cost; /* with transfers, and with no setup if the structure is built */
} choice;

typedef struct {
    nmst_index *index;
    call *owner;
    search_subject subject; /* of a batch, its heaviest cloud */
    double pairs;           /* of a query and a point of its own cloud */
    bool is_captured;
    const point_set *seen;  /* the queries as the engine will get them */
    double usual_neighbors; /* of a ball, or 0 if they have not been counted */
    query_size size;
    double doubt;         /* the factor by which the visits may be wrong, either way */
    double caution;       /* on the visits of a tree that is built for later queries, which must not get slower */
    bool is_setup_repaid; /* earlier queries have lost as much time as the setup takes */
} search_question;

/* The cloud of a batch that has the most pairs. */
typedef struct {
    search_request request;
    point_set queries;
    nmst_array radii;
} heaviest_cloud;

/* Makes that cloud the subject. `room` must outlive the question. */
void choose_by_heaviest(search_question *asked, heaviest_cloud *room);

choice choose_way(const search_question *asked, const device *on, nmst_method method);

/* The index's method, or else the fastest. Only a scan can be captured in a graph. */
choice choose_method(const search_question *asked, const device *on);

/* Of a whole search. */
double choose_seconds(const search_question *asked, choice way);

/* The way that the planner would take. Its setup includes the start of a driver. `serving` is NULL if that is open. */
choice choose_ahead(search_question asked, const device *serving);

/* A kept index invests in a clearly better way once the lack of it has cost as much as its setup. */
bool choose_to_invest(const search_question *asked, const device *serving);

#endif
