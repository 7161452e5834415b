#include "methods/gp/amplitudes.h"

#include "kernel/summands.h"

static int64_t count_nodes(const struct node *node) {
    if (!node->left)
        return 1;
    return 1 + count_nodes(node->left) + count_nodes(node->right);
}

/* Returns the node that takes this one's place, or NULL on failure. */
static struct node *with_amplitudes(struct pool *pool, struct node *node) {
    if (node_count_bare_terms(node) == 0)
        return node;
    if (node->kind == NODE_SUM) {
        node->left = with_amplitudes(pool, node->left);
        node->right = with_amplitudes(pool, node->right);
        return node->left && node->right ? node : NULL;
    }
    struct node *number = NEW(pool, 1, struct node);
    struct node *product = NEW(pool, 1, struct node);
    if (!number || !product)
        return NULL;
    *number =
        (struct node){.kind = NODE_NUMBER, .number = {.value = 1, .given = true, .implied = true}};
    *product = (struct node){.kind = NODE_PRODUCT, .left = number, .right = node};
    return product;
}

/* A saved model's kernel is parsed again. */
bool gp_check_room_for_amplitudes(const struct kernel *kernel) {
    if (count_nodes(kernel->root) + 2 * node_count_bare_terms(kernel->root) > KERNEL_MAX_NODES)
        return fail(kernel->pool.ctx, MERCER_ERROR_USAGE,
                    "the kernel has too many terms for each to get an amplitude; let them share "
                    "one, as in 1*(A + B) with --fit-amplitude");
    return true;
}

bool gp_add_amplitudes(struct kernel *kernel) {
    if (!gp_check_room_for_amplitudes(kernel))
        return false;
    kernel->root = with_amplitudes(&kernel->pool, kernel->root);
    return kernel->root != NULL;
}

static bool is_unwritten(const struct node *node, const double *value) {
    if (node->left)
        return is_unwritten(node->left, value) || is_unwritten(node->right, value);
    return &node->number.value == value && node->number.implied;
}

bool gp_amplitude_is_unwritten(const struct kernel *kernel, const double *value) {
    return is_unwritten(kernel->root, value);
}

static bool is_moving_number(const struct gp_settings *settings, const struct node *node) {
    if (node->kind != NODE_NUMBER || node->number.fixed || node->number.value <= 0)
        return false;
    return node->number.implied || settings->fit_amplitude || settings->selection.tunes;
}

static int64_t count_moving_numbers(const struct gp_settings *settings, const struct node *node) {
    if (!node->left)
        return is_moving_number(settings, node) ? 1 : 0;
    return count_moving_numbers(settings, node->left) + count_moving_numbers(settings, node->right);
}

static void list_moving_numbers(const struct gp_settings *settings, struct node *node,
                                struct tuning *tuning) {
    if (is_moving_number(settings, node))
        tuning_add(tuning, "an amplitude", &node->number.value);
    if (node->left) {
        list_moving_numbers(settings, node->left, tuning);
        list_moving_numbers(settings, node->right, tuning);
    }
}

void gp_list_kernel(const struct gp_settings *settings, struct kernel *kernel,
                    struct tuning *tuning) {
    if (settings->selection.tunes)
        tuning_add_kernel(tuning);
    else
        list_moving_numbers(settings, kernel->root, tuning);
}

bool gp_check_free_amplitudes(const struct gp_settings *settings, const struct kernel *kernel) {
    if (settings->fit_amplitude && settings->noise_fixed &&
        gp_count_moving_amplitudes(settings, kernel) == 0)
        return fail(kernel->pool.ctx, MERCER_ERROR_USAGE,
                    "--fit-amplitude frees the kernel's amplitudes, but they are all fixed(); "
                    "leave out one of the two");
    return true;
}

/* Can the numbers that move scale the whole node? */
static bool is_scalable(const struct gp_settings *settings, const struct node *node) {
    if (node->kind == NODE_SUM)
        return is_scalable(settings, node->left) && is_scalable(settings, node->right);
    if (node->kind == NODE_PRODUCT)
        return is_scalable(settings, node->left) || is_scalable(settings, node->right);
    return is_moving_number(settings, node);
}

/* The first factor of a scalable product that is scalable itself. */
static struct node *scalable_factor(const struct gp_settings *settings, struct node *node) {
    while (node->kind == NODE_PRODUCT)
        node = is_scalable(settings, node->left) ? node->left : node->right;
    return node;
}

static void scale_node(const struct gp_settings *settings, struct node *node, double factor) {
    node = scalable_factor(settings, node);
    if (node->kind == NODE_NUMBER) {
        node->number.value *= factor;
        return;
    }
    scale_node(settings, node->left, factor);
    scale_node(settings, node->right, factor);
}

void gp_scale_amplitudes(const struct gp_settings *settings, struct kernel *kernel, double factor) {
    if (is_scalable(settings, kernel->root))
        scale_node(settings, kernel->root, factor);
}

const double *gp_whole_amplitude(const struct gp_settings *settings, const struct kernel *kernel) {
    if (count_moving_numbers(settings, kernel->root) != 1 || !is_scalable(settings, kernel->root))
        return NULL;
    return &scalable_factor(settings, kernel->root)->number.value;
}

int64_t gp_count_moving_amplitudes(const struct gp_settings *settings,
                                   const struct kernel *kernel) {
    return count_moving_numbers(settings, kernel->root) + node_count_bare_terms(kernel->root);
}

bool gp_scores(const struct gp_settings *settings, const struct kernel *kernel) {
    return !settings->selection.tunes ||
           kernel_tunables(kernel, NULL) == count_moving_numbers(settings, kernel->root);
}

bool gp_only_scales(const struct gp_settings *settings, const struct kernel *kernel) {
    int64_t moving = gp_count_moving_amplitudes(settings, kernel);
    if (!gp_scores(settings, kernel) || moving > 1)
        return false;
    bool is_one_bare_term =
        kernel->root->kind != NODE_SUM && node_count_bare_terms(kernel->root) == 1;
    return moving == 0 || is_one_bare_term || is_scalable(settings, kernel->root);
}

/* The rotation needs a noise that is a multiple of the weights' inverse, which a row's own is not.
 */
bool gp_shares_spectrum(const struct gp_settings *settings, const struct kernel *kernel,
                        int64_t targets) {
    bool has_no_noise = settings->noise_fixed && settings->noise == 0;
    return gp_separates(settings, targets) && !settings->row_noise && !has_no_noise &&
           gp_only_scales(settings, kernel);
}
