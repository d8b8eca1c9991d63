// The arithmetic of each optimizer.
#include "devices/ops/state/optimizer_rules.hpp"

namespace troupe {
namespace {

// Each rule takes its op's inputs in their order, and changes the variables among them.

void gradient_descent(Term& x, Term rate, Term gradient) {
  x = x - (gradient * rate);
}

void proximal_descent(Term& x, Term rate, Term l1, Term l2, Term gradient) {
  x = (x - (gradient * rate)).soft_threshold(rate * l1) / (l2 * rate).one_plus();
}

void momentum(Term& x, Term& velocity, Term rate, Term gradient, Term decay) {
  velocity = (velocity * decay) + gradient;
  x = x - ((x.flag("use_nesterov") ? gradient + (velocity * decay) : velocity) * rate);
}

void keras_momentum(Term& x, Term& velocity, Term rate, Term gradient, Term decay) {
  const Term step = gradient * rate;
  velocity = (velocity * decay) - step;
  x = x + (x.flag("use_nesterov") ? (velocity * decay) - step : velocity);
}

void adagrad(Term& x, Term& squares, Term rate, Term gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate * squares.rsqrt());
}

void adagrad_v2(Term& x, Term& squares, Term rate, Term epsilon, Term gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate / (squares.sqrt() + epsilon));
}

void proximal_adagrad(Term& x, Term& squares, Term rate, Term l1, Term l2, Term gradient) {
  squares = squares + gradient.square();
  proximal_descent(x, rate * squares.rsqrt(), l1, l2, gradient);
}

void dual_averaging(Term& x, Term& sum, Term& squares, Term gradient, Term rate, Term l1, Term l2,
                    Term step) {
  step.value = x.op->emit("Cast", {step.value}, {{"DstT", x.op->attributes().get<DType>("T")}});
  sum = sum + gradient;
  squares = squares + gradient.square();
  x = -rate * sum.soft_threshold(l1 * step) / ((l2 * step * rate) + squares.sqrt());
}

void adadelta(Term& x, Term& squares, Term& steps, Term rate, Term decay, Term epsilon,
              Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  const Term step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * gradient;
  x = x - (step * rate);
  steps = steps.averaged(step.square(), decay);
}

void rms_prop(Term& x, Term& squares, Term& velocity, Term rate, Term decay, Term momentum_decay,
              Term epsilon, Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  velocity = (velocity * momentum_decay) + (gradient * rate / (squares + epsilon).sqrt());
  x = x - velocity;
}

void centered_rms_prop(Term& x, Term& mean, Term& squares, Term& velocity, Term rate, Term decay,
                       Term momentum_decay, Term epsilon, Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  mean = mean.averaged(gradient, decay);
  velocity =
      (velocity * momentum_decay) + (gradient * rate / (squares - mean.square() + epsilon).sqrt());
  x = x - velocity;
}

Term bias_corrected(Term rate, Term power1, Term power2) {
  return rate * power2.one_minus().sqrt() / power1.one_minus();
}

void adam(Term& x, Term& mean, Term& squares, Term power1, Term power2, Term rate, Term decay1,
          Term decay2, Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  const Term direction = x.flag("use_nesterov") ? mean.averaged(gradient, decay1) : mean;
  x = x - (direction * bias_corrected(rate, power1, power2) / (squares.sqrt() + epsilon));
}

void amsgrad(Term& x, Term& mean, Term& squares, Term& running_max, Term power1, Term power2,
             Term rate, Term decay1, Term decay2, Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  running_max = running_max.max(squares);
  x = x - (mean * bias_corrected(rate, power1, power2) / (running_max.sqrt() + epsilon));
}

void adamax(Term& x, Term& mean, Term& running_max, Term power1, Term rate, Term decay1,
            Term decay2, Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  running_max = (running_max * decay2).max(gradient.abs());
  x = x - (rate / power1.one_minus() * (mean / (running_max + epsilon)));
}

void add_sign(Term& x, Term& mean, Term rate, Term base, Term weight, Term decay, Term gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (base + (weight * gradient.sign() * mean.sign())) * gradient);
}

void power_sign(Term& x, Term& mean, Term rate, Term log_base, Term weight, Term decay,
                Term gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (log_base * weight * gradient.sign() * mean.sign()).apply("Exp") * gradient);
}

/// FTRL (follow the regularised leader). `linear_gradient` is what is added to the linear term.
void ftrl_update(Term& x, Term& squares, Term& linear, Term gradient, Term linear_gradient,
                 Term rate, Term l1, Term l2, Term power) {
  const Term before = squares.apply("Pow", -power);
  squares = squares + gradient.square();
  Term after = squares.apply("Pow", -power);
  if (x.flag("multiply_linear_by_lr")) {
    linear = linear + ((linear_gradient * rate) - ((after - before) * x));
    l1 = l1 * rate;
    l2 = l2 * rate;
  } else {
    linear = linear + (linear_gradient - ((after - before) / rate * x));
    after = after / rate;
  }
  const Term moved = ((l1 * linear.sign()) - linear) / (after + (l2 + l2));
  x.value = x.op->emit("SelectV2", {linear.abs().apply("Greater", l1).value, moved.value,
                                    l1.apply("ZerosLike").value});
}

void ftrl(Term& x, Term& squares, Term& linear, Term gradient, Term rate, Term l1, Term l2,
          Term power) {
  ftrl_update(x, squares, linear, gradient, gradient, rate, l1, l2, power);
}

void ftrl_v2(Term& x, Term& squares, Term& linear, Term gradient, Term rate, Term l1, Term l2,
             Term shrinkage, Term power) {
  const Term linear_gradient = gradient + ((shrinkage + shrinkage) * x);
  ftrl_update(x, squares, linear, gradient, linear_gradient, rate, l1, l2, power);
}

template <auto Rule>
void call_with_terms(Terms& terms) {
  [&]<class... Parameters>(void (*)(Parameters...)) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      Rule(terms.at(I)...);
    }(std::index_sequence_for<Parameters...>());
  }(Rule);
}

constexpr Forms both = Forms::dense_and_sparse;
constexpr std::array update_rules{
    Optimizer{"AdaMax", "var m v beta1_power lr beta1 beta2 epsilon grad", "vvvsssssg",
              call_with_terms<adamax>, Forms::dense},
    Optimizer{"Adadelta", "var accum accum_update lr rho epsilon grad", "vvvsssg",
              call_with_terms<adadelta>, both},
    Optimizer{"Adagrad", "var accum lr grad", "vvsg", call_with_terms<adagrad>, both,
              "update_slots = true"},
    Optimizer{"AdagradDA",
              "var gradient_accumulator gradient_squared_accumulator grad lr l1 l2 global_step",
              "vvvgsssi", call_with_terms<dual_averaging>, both},
    Optimizer{"AdagradV2", "var accum lr epsilon grad", "vvssg", call_with_terms<adagrad_v2>, both,
              "update_slots = true"},
    Optimizer{"Adam", "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad", "vvvssssssg",
              call_with_terms<adam>, Forms::dense, "use_nesterov = false"},
    Optimizer{"AdamWithAmsgrad", "var m v vhat beta1_power beta2_power lr beta1 beta2 epsilon grad",
              "vvvvssssssg", call_with_terms<amsgrad>, Forms::dense},
    Optimizer{"AddSign", "var m lr alpha sign_decay beta grad", "vvssssg",
              call_with_terms<add_sign>, Forms::dense},
    Optimizer{"CenteredRMSProp", "var mg ms mom lr rho momentum epsilon grad", "vvvvssssg",
              call_with_terms<centered_rms_prop>, both},
    Optimizer{"Ftrl", "var accum linear grad lr l1 l2 lr_power", "vvvg>++-", call_with_terms<ftrl>,
              both, "multiply_linear_by_lr = false"},
    Optimizer{"FtrlV2", "var accum linear grad lr l1 l2 l2_shrinkage lr_power", "vvvg>+++-",
              call_with_terms<ftrl_v2>, both, "multiply_linear_by_lr = false"},
    Optimizer{"GradientDescent", "var alpha delta", "vsg", call_with_terms<gradient_descent>,
              Forms::dense},
    Optimizer{"KerasMomentum", "var accum lr grad momentum", "vvsgs",
              call_with_terms<keras_momentum>, both, "use_nesterov = false"},
    Optimizer{"Momentum", "var accum lr grad momentum", "vvsgs", call_with_terms<momentum>, both,
              "use_nesterov = false"},
    Optimizer{"PowerSign", "var m lr logbase sign_decay beta grad", "vvssssg",
              call_with_terms<power_sign>, Forms::dense},
    Optimizer{"ProximalAdagrad", "var accum lr l1 l2 grad", "vv>++g",
              call_with_terms<proximal_adagrad>, both},
    Optimizer{"ProximalGradientDescent", "var alpha l1 l2 delta", "vsssg",
              call_with_terms<proximal_descent>, both},
    Optimizer{"RMSProp", "var ms mom lr rho momentum epsilon grad", "vvvssssg",
              call_with_terms<rms_prop>, both},
};

}  // namespace

std::span<const Optimizer> optimizers() {
  return update_rules;
}

}  // namespace troupe
