#include "train/word2vec_slice.h"

#include <stdlib.h>

#include "compiler.h"
#include "simd/denormals.h"
#include "text/ids.h"
#include "train/tree.h"

/* A prime, so that each set serves equally often. */
#define REUSE_LAG 13
/* A token's input row meets a whole set of outputs in each step, which moves it about as far as
 * this many uses move an output row. */
#define INPUT_USES 6

typedef struct {
    const fm_kernels *kernels;
    const fm_w2v_settings *settings;
    const fm_w2v_slice *slice;
    uint64_t random;
    uint32_t *words, n_words;             /* rows of the words that survived */
    float **inputs;                       /* their input rows */
    uint32_t *sentence_ends, n_sentences; /* positions in `words` */
    uint32_t begin, end;                  /* the centre words among them */
    fm_w2v_step steps[FM_W2V_MAX_BATCH];
    size_t n_steps;
    uint32_t *negatives;
    fm_w2v_paths paths;
    void *scratch;
    fm_composer composer;
    uint8_t *spelt; /* for each word, whether this slice has noted its subwords. NULL if none are to be. */
    int failed; /* for want of memory */
    fm_hot_rows hot_inputs, hot_outputs, hot_nodes;
    uint32_t counted; /* the words before this position have had their uses counted */
    uint32_t noted;   /* the words before this position need no more noting in the journals */
    fm_w2v_result result;
} planner;

/* Appends the survivors of ids[from..to) to the words, which overwrite the ids. */
static void subsample(planner *p, size_t from, size_t to) {
    const fm_w2v_entry *entries = p->settings->entries;
    const size_t n_entries = p->settings->n_entries;
    const fm_hot_rows hot = p->hot_inputs;
    uint32_t *words = p->words, n_words = p->n_words;
    uint64_t random = p->random;
    for (size_t i = from; i < to; i++) {
        uint32_t id = words[i];
        if (id < n_entries) {
            words[n_words] = fm_own_row(&hot, entries[id].row);
            n_words += fm_random(&random) >> 33 < entries[id].keep;
        } else if (id == FM_SENTENCE_END) {
            p->sentence_ends[p->n_sentences++] = n_words;
        }
    }
    p->n_words = n_words;
    p->random = random;
}

/* Fetching a noise word's row costs more than using it, so a set of negatives may serve again
 * while it is in the cache, REUSE_LAG steps later: far enough for the context to be another. */
static void choose_negatives(planner *p) {
    const fm_w2v_settings *settings = p->settings;
    const size_t n = settings->model.negatives, uses = settings->noise_uses;
    const size_t lead = FM_MIN(p->n_steps, REUSE_LAG);
    const size_t n_sets = lead + (p->n_steps - lead + uses - 1) / uses;
    const fm_hot_rows hot = p->hot_outputs;
    /* Fresh sets wait at the end of the array, which fills from the front. */
    uint32_t *fresh = p->negatives + (p->n_steps - n_sets) * n;
    fm_alias_draw(fresh, n_sets * n, settings->noise, settings->n_noise_words, &p->random);
    fm_journal_note(settings->output_journal, p->slice->worker, fresh, n_sets * n, settings->n_rows);
    for (size_t k = 0; k < n_sets * n; k++) fresh[k] = fm_own_row(&hot, fresh[k]);
    fm_count_uses(&p->hot_outputs, fresh, n_sets * n, (uint32_t)((p->n_steps + n_sets / 2) / n_sets));
    for (size_t s = 0, wait = 0; s < p->n_steps; s++) {
        const uint32_t *set = wait ? p->negatives + (s - REUSE_LAG) * n : fresh;
        for (size_t k = 0; k < n; k++) p->negatives[s * n + k] = set[k];
        if (wait) {
            wait--;
        } else {
            fresh += n;
            wait = s < lead ? 0 : uses - 1;
        }
    }
}

/* Every step climbs one level at a time, so that the lookups of different steps overlap. */
static void find_paths(planner *p) {
    const uint32_t *tree = p->settings->tree, *parents = tree + p->settings->n_rows;
    const fm_hot_rows hot = p->hot_nodes;
    const fm_w2v_paths paths = p->paths;
    uint32_t climbers[FM_W2V_MAX_BATCH], links[FM_W2V_MAX_BATCH], nodes[FM_W2V_MAX_BATCH], n = 0;
    for (uint32_t s = 0; s < p->n_steps; s++) {
        paths.lengths[climbers[n] = s] = 0;
        links[n] = tree[fm_shared_row(&hot, p->words[p->steps[s].centre])];
        n += links[n] != FM_NO_PARENT;
    }
    for (uint32_t level = 0, climbing = n; climbing; level++, climbing = n) {
        n = 0;
        for (uint32_t i = 0; i < climbing; i++) {
            const uint32_t s = climbers[i], link = links[i];
            nodes[i] = fm_own_row(&hot, link / 2);
            paths.links[s * paths.room + level] = 2 * nodes[i] + link % 2;
            paths.lengths[climbers[n] = s] = level + 1;
            links[n] = parents[link / 2];
            n += link / 2 != 0;
        }
        fm_count_uses(&p->hot_nodes, nodes, climbing, 1);
        fm_journal_note(p->settings->node_journal, p->slice->worker, nodes, climbing, p->settings->n_rows);
    }
}

static void merge_hot_rows(planner *p) {
    const fm_w2v_model *model = &p->settings->model;
    const uint32_t reached = p->steps[p->n_steps - 1].centre + 1;
    if (p->settings->window) fm_count_uses(&p->hot_inputs, p->words + p->counted, reached - p->counted, INPUT_USES);
    fm_merge_due(&p->hot_inputs);
    if (fm_w2v_has(&model->outputs)) {
        fm_count_uses(&p->hot_outputs, p->words + p->counted, reached - p->counted, 1);
        if (model->softmax_words) fm_merge_first(&p->hot_outputs, p->hot_outputs.count);
        else fm_merge_due(&p->hot_outputs);
    }
    if (fm_w2v_has(&model->nodes)) fm_merge_due(&p->hot_nodes);
    p->counted = reached;
}

/* Notes the rows of the words that the batch's windows can reach. Each batch does this for itself,
 * so that a row which has to be read is still in the cache when it is trained. */
static void note_words(planner *p) {
    const fm_w2v_settings *settings = p->settings;
    const fm_subword_rows *subwords = &settings->subwords;
    const size_t worker = p->slice->worker, centre = p->steps[p->n_steps - 1].centre;
    const uint32_t reached = (uint32_t)FM_MIN(centre + 1 + settings->window, p->n_words);
    const uint32_t *words = p->words + p->noted, n = reached - p->noted;
    if (settings->window) fm_journal_note(settings->input_journal, worker, words, n, settings->n_rows);
    fm_journal_note(settings->output_journal, worker, words, n, settings->n_rows);
    for (uint32_t i = 0; p->spelt && i < n; i++) {
        const uint32_t word = fm_shared_row(&p->hot_inputs, words[i]);
        if (p->spelt[word]) continue;
        p->spelt[word] = 1;
        fm_journal_note(settings->extra_journal, worker, subwords->members + subwords->offsets[word],
                        (size_t)(subwords->offsets[word + 1] - subwords->offsets[word]), subwords->rows.n_rows);
    }
    p->noted = reached;
}

static void run_batch(planner *p) {
    const fm_w2v_settings *settings = p->settings;
    if (settings->model.negatives) choose_negatives(p);
    if (fm_w2v_has(&settings->model.nodes)) find_paths(p);
    note_words(p);

    double done = (p->steps[p->n_steps / 2].centre - p->begin + 0.5) / (p->end - p->begin);
    double rate = p->slice->first_rate + done * (p->slice->last_rate - p->slice->first_rate);
    const fm_w2v_batch batch = {p->words, p->inputs, p->n_words, p->slice->tags.rows, p->steps, p->n_steps,
                                p->negatives, p->paths, fm_own_row(&p->hot_outputs, 0), (float)rate};
    if (!p->slice->rehearsal) {
        if (fm_w2v_has(&settings->subwords.rows))
            p->failed |= fm_composed_steps(&p->result.loss, &p->composer, p->kernels, &settings->model,
                                           &settings->subwords, &p->hot_inputs, &batch, p->scratch);
        else p->result.loss += p->kernels->w2v_steps(&settings->model, &batch, p->scratch);
        merge_hot_rows(p);
    }
    p->n_steps = 0;
}

static inline void add_step(planner *p, fm_w2v_step step) {
    p->steps[p->n_steps++] = step;
    if (p->n_steps == p->settings->batch_steps) run_batch(p);
}

/* Adds the steps of one centre word, given one that spans its whole sentence. */
static void add_window(planner *p, fm_w2v_step step) {
    const fm_w2v_settings *settings = p->settings;
    const uint32_t centre = step.centre;
    uint32_t radius = settings->window;
    if (settings->shrink_windows) radius -= fm_below(fm_random(&p->random), radius);
    step.begin = centre - FM_MIN(radius, centre - step.begin);
    step.end = centre + 1 + FM_MIN(radius, step.end - centre - 1);
    uint32_t left = step.end - step.begin - 1 + step.n_tags;
    if (!left) return;

    if (settings->model.objective != FM_SKIP_GRAM) {
        p->result.examples++;
        add_step(p, step);
        return;
    }
    /* Each step draws its own negatives, so the classic per-pair draw is a step per input row. */
    const uint32_t per_step = settings->step_context;
    p->result.examples += left;
    for (; left > per_step; left -= per_step) {
        fm_w2v_step part = step;
        part.n_tags = FM_MIN(step.n_tags, per_step);
        const uint32_t n_words = per_step - part.n_tags;
        part.end = step.begin + n_words + (step.begin <= centre && centre < step.begin + n_words);
        add_step(p, part);
        step.begin = part.end;
        step.first_tag += part.n_tags;
        step.n_tags -= part.n_tags;
    }
    add_step(p, step);
}

static void train(planner *p) {
    subsample(p, 0, p->slice->begin);
    p->begin = p->counted = p->n_words;
    subsample(p, p->slice->begin, p->slice->end);
    p->end = p->n_words;
    subsample(p, p->slice->end, p->slice->n_ids);
    p->sentence_ends[p->n_sentences++] = p->n_words;
    p->result.words = p->end - p->begin;
    p->noted = p->begin - FM_MIN(p->begin, p->settings->window);
    for (uint32_t i = 0; i < p->n_words; i++) p->inputs[i] = fm_w2v_row(&p->settings->model.inputs, p->words[i]);

    const fm_w2v_tags tags = p->slice->tags;
    for (uint32_t s = 0; s < p->n_sentences; s++) {
        fm_w2v_step step = {.begin = s ? p->sentence_ends[s - 1] : 0, .end = p->sentence_ends[s]};
        if (s < tags.n_sentences) {
            step.first_tag = (uint32_t)tags.offsets[s];
            step.n_tags = (uint32_t)(tags.offsets[s + 1] - tags.offsets[s]);
            fm_journal_note(p->settings->extra_journal, p->slice->worker, tags.rows + step.first_tag, step.n_tags,
                            p->settings->model.documents.n_rows);
        }
        if (step.end - step.begin + step.n_tags < 2) continue;
        for (step.centre = FM_MAX(step.begin, p->begin); step.centre < FM_MIN(step.end, p->end); step.centre++)
            add_window(p, step);
    }
    if (p->n_steps) run_batch(p);
}

int fm_w2v_train_slice(fm_w2v_result *result, const fm_kernels *kernels,
                       const fm_w2v_settings *settings, const fm_w2v_slice *slice) {
    const size_t line = FM_LINE_FLOATS * sizeof(float);
    planner p = {.kernels = kernels, .settings = settings, .slice = slice};
    p.random = slice->seed;
    p.hot_inputs = slice->hot_inputs;
    p.hot_outputs = slice->hot_outputs;
    p.hot_nodes = slice->hot_nodes;
    p.words = slice->ids;
    p.inputs = malloc(slice->n_ids * sizeof(float *));
    p.sentence_ends = malloc((slice->n_ids + 1) * sizeof(uint32_t));
    p.negatives = malloc((settings->batch_steps * settings->model.negatives + 1) * sizeof(uint32_t));
    uint32_t lengths[FM_W2V_MAX_BATCH];
    p.paths = (fm_w2v_paths){NULL, lengths, FM_MAX(settings->tree_depth, 1)};
    p.paths.links = calloc(settings->batch_steps * p.paths.room, sizeof(uint32_t));
    char *scratch = malloc(fm_w2v_scratch_bytes(&settings->model) + line);
    p.failed = !(p.inputs && p.sentence_ends && p.negatives && p.paths.links && scratch);
    if (fm_w2v_has(&settings->subwords.rows)) {
        p.failed |= fm_composer_start(&p.composer, settings->n_rows);
        if (settings->extra_journal) p.failed |= !(p.spelt = calloc(settings->n_rows, 1));
    }
    if (!p.failed) {
        p.scratch = scratch + (line - (uintptr_t)scratch % line);
        uint64_t mode = fm_flush_denormals();
        train(&p);
        fm_set_float_mode(mode);
        *result = p.result;
    }
    free(p.inputs);
    free(p.spelt);
    free(p.sentence_ends);
    free(p.negatives);
    free(p.paths.links);
    free(scratch);
    fm_composer_free(&p.composer);
    return p.failed ? -1 : 0;
}
