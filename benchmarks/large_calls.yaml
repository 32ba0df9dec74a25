# Large calls for the sweep, where none follows from an operator's family or shape pattern.
# Each key is a call's arguments, in the language of `samples`, and its value lists name patterns.
# The first match wins. `F.` is nn.functional. At scale 1, n is 1024, m is 256 and b is 16.

# Left out: they do no work on elements, are another spelling of a swept operator, or have no CPU
# kernel in PyTorch.
null: >
  numel is_* resolve_* positive conj atleast_* empty* Tensor.new_* scalar_tensor Tensor.cpu
  Tensor.cuda Tensor.to Tensor.type_as Tensor.*_as Tensor.split Tensor.where Tensor.polygamma
  Tensor.indices Tensor.values Tensor.__* distributed.*
  sparse.spsolve

# Whole tensors
t(n, n): >
  any all count_nonzero nansum nanmean max min argmax argmin aminmax var* std* median nanmedian
  mode sort msort argsort diff trapezoid cumulative_trapezoid gradient histc norm linalg.norm
  linalg.*_norm F.normalize F.sigmoid F.tanh F.glu F.dropout F.alpha_dropout F.rrelu
  F.gumbel_softmax zeros_like ones_like rand_like randn_like ravel flatten squeeze t adjoint fliplr
  flipud rot90 unbind diag trace diagonal linalg.diagonal real Tensor.T Tensor.mT Tensor.H
  Tensor.mH Tensor.bool Tensor.byte Tensor.char Tensor.short Tensor.int Tensor.long Tensor.half
  Tensor.float Tensor.double Tensor.cfloat Tensor.cdouble fft.fft fft.fft[2n] fft.ifft fft.ifft[2n]
  fft.rfft fft.rfft[2n] fft.ihfft* fft.*shift
t(n, n).mT: Tensor.contiguous
t(n, n) * (1 + 2j): conj_physical imag view_as_real fft.irfft* fft.hfft*
t(n, n, 2): view_as_complex
const(t(n, n)): Tensor.zero_ Tensor.*normal_ Tensor.uniform_ Tensor.exponential_ Tensor.cauchy_ Tensor.random_
const(t(n, n)), 0.3: Tensor.geometric_ Tensor.bernoulli_ Tensor.fill_diagonal_
const(t(n, n)), const(t(n, n)): Tensor.copy_ allclose
const(t(n, n)) * 0, const(t(n, n)) * 0: equal
t(n, n), 0.5, True: dropout alpha_dropout
t(n, n, low=0, high=1): bernoulli
t(n, n), 1: F.softm* F.log_softmax cummax cummin unsqueeze fill full_like roll
t(n, n), 8: topk kthvalue split chunk tensor_split hsplit vsplit
t(n, n), 0.3, 1: quantile nanquantile
t(n, n), 0, 1: transpose movedim select
t(n, n), [1, 0]: permute
t(n, n), [1]: flip
t(n, n), [n, n // 2], [n, 2]: as_strided
t(n, n), [-1]: reshape Tensor.view
t(n, n), [1, n]: Tensor.sum_to_size
t(n, n), [2, 1]: tile Tensor.repeat
t(n, n), [3, n - 3]: split_with_sizes
t(n, n), [2, 2, 2, 2]: constant_pad_nd
t(n, n), 1, [-1, 2]: unflatten
t(n, n), 1, 4, 2: Tensor.unfold narrow
t(n, n), 2, 0, 1.0: renorm
t(n), [n, n]: Tensor.expand
t(m, b, m), 2: dsplit
t(n): diag_embed diagflat combinations
t(n, low=-1, high=1): linalg.vander
t(n, n), t(n): prelu mv
t(n, n), t(n, n): >
  mm matmul inner dist linalg.vecdot F.cosine_similarity F.pairwise_distance F.mse_loss F.l1_loss
  F.huber_loss F.smooth_l1_loss F.poisson_nll_loss F.linear tensordot broadcast_tensors
t(n, n, low=0.1), t(n, n): float_power
t(n, n), index(4, n, n): ldexp
t(n, n), t(n, n), t(n, n): addmm F.triplet_margin*
t(n * n), t(n * n): dot vdot
t(n), t(n): outer meshgrid cartesian_prod
t(m, m), t(4, 4): kron
t(n * m, 3), t(n * m, 3): cross linalg.cross
t(m, m), t(m, m): block_diag
t(b, m, m), t(b, m, m): bmm
t(b, m, m), t(b, m, m), t(b, m, m): baddbmm
t(m, m), t(b, m, m), t(b, m, m): addbmm
t(n), t(n, n), t(n): addmv
t(n, n), t(n), t(n): addr
t(m, 64), t(m, 64), t(b, 64, 64): F.bilinear
"'bij,bjk->bik', t(b, m, m), t(b, m, m)": einsum
"[t(n, m), t(m, n), t(n, m)]": linalg.multi_dot
"[t(n, n), t(n, n)]": cat *stack

# Factories
"[n, n]": zeros ones rand randn
"[n, n], 3.0": full
100, [n, n]: randint
const(t(n, n)), 100: randint_like
n: eye
n, n: tri[lu]_indices
0, 1, n * n: linspace logspace
n * n, a=[1, 0.5]: signal.windows.general_cosine
n * n: arange randperm fft.*freq *_window signal.windows.*
const(t(n, n, low=0.1, high=1)), 8: multinomial

# Indexing and searching
mask(n, n): nonzero argwhere
t(n, n), mask(n, n): masked_select
t(n, n), mask(n, n), 0.5: masked_fill
t(n, n), mask(n, n), t(n, n): masked_scatter
t(n, n), 1, index(n, n, n): gather
t(n, n), index(n, n, n), 1: take_along_dim
t(n, n), 1, index(n, n, n), t(n, n): scatter scatter_add
t(n, n), 1, index(n, n, n), t(n, n), 'amax': scatter_reduce
t(n, n), 0, index(n, n): index_select
t(n, n), 0, perm(n), t(n, n): index_add index_copy
t(n, n), 0, index(n, n), 0.5: index_fill
t(n, n), 0, index(n, n), t(n, n), 'amax': index_reduce
t(n, n), [index(n, n * m), index(n, n * m)], t(n * m), True: index_put
t(n, n), index(n * n, n * n): take
t(n, n), perm(n * n), t(n * n): put
t(n, n), 2, 0: repeat_interleave
t(n, n), t(n), 0, 1: select_scatter
t(n, n), t(n, n // 2), 1, 0, n // 2: slice_scatter
t(n, n), t(n), 0: diagonal_scatter
index(n, n * n): unique* bincount
index(n * n, n * n), [n, n]: unravel_index
index(n, n * n), index(n, m): isin
const(t(n)).sort()[0], const(t(n, n)): searchsorted
const(t(n, n)), const(t(n)).sort()[0]: bucketize
const(t(n * n)), 100: histogram
const(t(n * m, 2)), [b, b]: histogramdd

# Linear algebra
spd(m): linalg.cholesky* cholesky linalg.eigh linalg.eigvalsh logdet
invertible(m): >
  *det linalg.inv linalg.inv_ex inverse *pinv* linalg.lu linalg.lu_factor linalg.qr *svd* linalg.eig*
  linalg.matrix_rank linalg.cond
t(m, m, low=-0.1, high=0.1): "*matrix_exp"
invertible(m), 5: "*matrix_power"
invertible(m), t(m, m): linalg.solve linalg.solve_ex linalg.lstsq
invertible(m), t(m): linalg.tensorsolve
invertible(m), 1: linalg.tensorinv
spd(m).tril(): cholesky_inverse
t(m, m), spd(m).tril(): cholesky_solve
spd(m).triu(), t(m, m), upper=True: linalg.solve_triangular
"*linalg.lu_factor(invertible(m))": lu_unpack
"*linalg.lu_factor(invertible(m)), t(m, m)": linalg.lu_solve
t(m, m, low=-0.1, high=0.1), t(m, low=0, high=1): linalg.householder_product
t(m, n): cov corrcoef pdist
t(n, 64), t(n, 64): cdist

# Layers
t(b, 64, n), 2: F.avg_pool1d F.max_pool1d
t(b, 16, 64, 64), 2: F.avg_pool2d F.max_pool2d F.pixel_* F.channel_shuffle
t(b, 2, 32, 32, 32), 2: F.avg_pool3d F.max_pool3d
t(b, 64, n), 7: F.adaptive_*1d
t(b, 16, 64, 64), 7: F.adaptive_*2d
t(b, 2, 32, 32, 32), 7: F.adaptive_*3d
t(b, 64, n), 2, 2: F.lp_pool1d
t(b, 16, 64, 64), 2, 2: F.lp_pool2d
t(b, 2, 32, 32, 32), 2, 2: F.lp_pool3d
t(b, 16, 64, 64), 2, 30: F.fractional_max_pool2d
t(b, 2, 32, 32, 32), 2, 14: F.fractional_max_pool3d
"*F.max_pool1d(t(b, 64, n), 2, return_indices=True), 2": F.max_unpool1d
"*F.max_pool2d(t(b, 16, 64, 64), 2, return_indices=True), 2": F.max_unpool2d
"*F.max_pool3d(t(b, 2, 32, 32, 32), 2, return_indices=True), 2": F.max_unpool3d
t(b, 32, n), t(32, 32, 3): F.conv*1d
t(b, 32, 32, 32), t(32, 32, 3, 3): F.conv*2d
t(b, 8, 16, 16, 16), t(8, 8, 3, 3, 3): F.conv*3d
t(b, 16, 32, 32), 3: F.unfold
t(b, 144, 900), 32, 3: F.fold
t(b, 64, n): F.dropout1d
t(b, 16, 64, 64): F.dropout2d F.feature_alpha_dropout F.instance_norm
t(b, 2, 32, 32, 32): F.dropout3d
t(b, 16, 64, 64), 4: F.group_norm F.local_response_norm
t(b, 16, 64, 64), None, None, t(16), t(16), True: F.batch_norm
t(n, n), [n], t(n): F.layer_norm F.rms_norm
t(b, 16, 64, 64), [2, 2, 2, 2], 'reflect': F.pad
t(b, 16, 32, 32), 64, mode='bilinear': F.interpolate
t(b, 8, 64, 64), t(b, 64, 64, 2, low=-1, high=1), align_corners=False: F.grid_sample
t(b, 2, 3), [b, 1, m, m], align_corners=False: F.affine_grid
t(b, 4, m, 32), t(b, 4, m, 32), t(b, 4, m, 32): F.scaled_dot_product_attention
index(n, n), n: F.one_hot
index(n, m, 64), t(n, 64): F.embedding*
t(b, 16 * n), 512, window=const(t(512, low=0.5)), return_complex=True: stft
t(b, 257, 128) * (1 + 2j), 512, window=const(t(512, low=0.5)): istft

# Losses
t(n, n), index(n, n): F.nll_loss F.cross_entropy F.multi_margin_loss
t(m, m), index(m, m, m): F.multilabel_margin_loss
t(n, n, low=0.1, high=0.9), const(t(n, n, low=0.1, high=0.9)): F.binary_cross* F.kl_div F.multilabel_soft*
t(n, n), const(t(n, n)).sign(): F.soft_margin_loss F.hinge_embedding_loss
t(n, n), t(n, n), const(t(n, n)).sign(): F.margin_ranking_loss
t(n, n), t(n, n), const(t(n)).sign(): F.cosine_embedding_loss
t(n, n), t(n, n), t(n, n, low=0.1): F.gaussian_nll_loss
t(m, b, 32).log_softmax(2), index(31, b, m // 8) + 1, [m] * b, [m // 8] * b: F.ctc_loss

# Sparse
index(n, 2, n * 64), t(n * 64), [n, n], check_invariants=True: sparse_coo_tensor
t(n, n, low=-9, high=1).relu(): Tensor.to_sparse
sparse(n): Tensor.to_dense Tensor.coalesce sparse.sum
sparse(n), t(n, 64): sparse.mm
t(n, n), const(sparse(n)).coalesce(): Tensor.sparse_mask

# Pointwise operators with other arguments
# PyTorch has no derivative by the first argument.
const(t(n, n, low=0.1)), t(n, n, low=0.1): igamma* special.gammainc*
t(n, n), -0.5, 0.5: clamp *threshold
2, t(n, n, low=0.5): "*polygamma"
t(n, n, low=2, high=5), 2: "*mvlgamma *multigammaln"
index(99, n, n), index(7, n, n): "*bitwise_[aolrx]* gcd lcm"
index(99, n, n): bitwise_not
index(99, n, n).float(), const(t(n, n, low=0, high=1)): binomial
